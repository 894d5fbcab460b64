// Lengths are centimetres with four bits after the binary point.
(* blackbox *)
module species (input [6:0] petal_length, input [5:0] petal_width, output [2:0] y);
endmodule

// Opens one of three chutes for each flower that is measured.
module sorter (
  input clk,
  input measured,
  input [6:0] length,
  input [5:0] width,
  output reg [2:0] chute
);
  wire [2:0] answer;
  species classifier (.petal_length(length), .petal_width(width), .y(answer));
  always @(posedge clk) chute <= measured ? answer : 3'b000;
endmodule
