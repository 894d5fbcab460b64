
// The whole of port x, of which the core takes the bits that it reads.
module \$name (
  input [$top_bit:0] x,
  $outputs
);
  ${name}_core core (
    $connections
  );
endmodule
