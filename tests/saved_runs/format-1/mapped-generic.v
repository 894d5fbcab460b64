module circuit(x, y);
  input [13:0] x;
  wire [13:0] x;
  output [1:0] y;
  wire [1:0] y;
  wire _0_;
  wire _1_;
  wire _2_;
  wire _3_;
  wire \$10 ;
  wire \$7 ;
  assign _3_ = x[3] | x[4];
  assign _0_ = ~(x[12] & _3_);
  assign _1_ = x[6] & ~(x[5]);
  assign _2_ = ~(x[13] | _1_);
  assign \$7  = _0_ & _2_;
  assign \$10  = x[13] & _0_;
  assign y = { \$10 , \$7  };
endmodule
