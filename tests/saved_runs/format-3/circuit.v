// Made by learnsynth. Combinational; report.json describes the ports.
module circuit(x, y);
  output y;
  wire y;
  input [6:0] x;
  wire [6:0] x;
  wire \$1 ;
  wire \$2 ;
  assign \$1  = x[3] | x[4];
  assign \$2  = x[5] & \$1 ;
  assign y = x[6] | \$2 ;
endmodule
