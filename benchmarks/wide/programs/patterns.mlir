// LOWER: convert-pdl-to-pdl-interp
pdl.pattern @add_zero : benefit(2) {
  %t = pdl.type
  %x = pdl.operand : %t
  %zero = pdl.attribute = 0 : i32
  %c = pdl.operation "arith.constant" {"value" = %zero} -> (%t : !pdl.type)
  %k = pdl.result 0 of %c
  %add = pdl.operation "arith.addi"(%x, %k : !pdl.value, !pdl.value) -> (%t : !pdl.type)
  pdl.rewrite %add {
    pdl.replace %add with (%x : !pdl.value)
  }
}
pdl.pattern @swap : benefit(1) {
  %ts = pdl.types
  %xs = pdl.operands
  %op = pdl.operation "math.absf"(%xs : !pdl.range<value>) -> (%ts : !pdl.range<type>)
  pdl.apply_native_constraint "is_cheap"(%op : !pdl.operation)
  pdl.rewrite %op {
    %new = pdl.operation "math.sqrt"(%xs : !pdl.range<value>) -> (%ts : !pdl.range<type>)
    pdl.apply_native_rewrite "note"(%new : !pdl.operation)
    pdl.erase %op
  }
}
