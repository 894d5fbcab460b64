module circuit(x, y);
  input [6:0] x;
  wire [6:0] x;
  output y;
  wire y;
  wire _0_;
  wire _1_;
  assign _0_ = x[3] | x[4];
  assign _1_ = x[5] & _0_;
  assign y = x[6] | _1_;
endmodule
