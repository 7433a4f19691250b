; The intrinsics of the SDK's GPU templates, under their own names, in NVVM's. Each takes the
; addresses of its places and then its operands, and returns its results.

define internal i32 @dot_signed_bytes(i32 %a, i32 %b, i32 %sum) alwaysinline {
  %y = call i32 asm "dp4a.s32.s32 $0, $1, $2, $3;", "=r,r,r,r"(i32 %a, i32 %b, i32 %sum) memory(none)
  ret i32 %y
}

define internal i32 @dot_bits(i32 %a, i32 %b, i32 %sum) alwaysinline {
  %both = and i32 %a, %b
  %count = call i32 @llvm.ctpop.i32(i32 %both)
  %y = add i32 %count, %sum
  ret i32 %y
}

define internal float @larger_number(float %a, float %b) alwaysinline {
  %y = call float @llvm.maxnum.f32(float %a, float %b)
  ret float %y
}

define internal float @quick_exp2(float %x) alwaysinline {
  %y = call float @llvm.nvvm.ex2.approx.ftz.f(float %x)
  ret float %y
}

; cvt puts its first operand in the high half.
define internal i32 @narrow_to_f16_pair(float %low, float %high) alwaysinline {
  %pair = call <2 x half> @llvm.nvvm.ff2f16x2.rn(float %high, float %low)
  %y = bitcast <2 x half> %pair to i32
  ret i32 %y
}

define internal i32 @narrow_to_bf16_pair(float %low, float %high) alwaysinline {
  %pair = call <2 x bfloat> @llvm.nvvm.ff2bf16x2.rn(float %high, float %low)
  %y = bitcast <2 x bfloat> %pair to i32
  ret i32 %y
}

define internal void @copy_4_bytes(ptr addrspace(3) %to, ptr addrspace(1) %from, i1 %exists) alwaysinline {
  %bytes = select i1 %exists, i32 4, i32 0
  call void @llvm.nvvm.cp.async.ca.shared.global.4.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 %bytes)
  ret void
}

define internal void @copy_16_bytes(ptr addrspace(3) %to, ptr addrspace(1) %from, i1 %exists) alwaysinline {
  %bytes = select i1 %exists, i32 16, i32 0
  call void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 %bytes)
  ret void
}

define internal void @group_copies() alwaysinline {
  call void @llvm.nvvm.cp.async.commit.group()
  ret void
}

define internal {i32, i32, i32, i32} @load_blocks(ptr addrspace(3) %row) alwaysinline convergent {
  %y = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3(ptr addrspace(3) %row) convergent
  ret {i32, i32, i32, i32} %y
}

define internal {i32, i32, i32, i32} @load_transposed_blocks(ptr addrspace(3) %row) alwaysinline convergent {
  %y = call {i32, i32, i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3(ptr addrspace(3) %row) convergent
  ret {i32, i32, i32, i32} %y
}

define internal {float, float, float, float} @multiply_f16(
    i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
    float %c0, float %c1, float %c2, float %c3) alwaysinline convergent {
  %x0 = bitcast i32 %a0 to <2 x half>
  %x1 = bitcast i32 %a1 to <2 x half>
  %x2 = bitcast i32 %a2 to <2 x half>
  %x3 = bitcast i32 %a3 to <2 x half>
  %w0 = bitcast i32 %b0 to <2 x half>
  %w1 = bitcast i32 %b1 to <2 x half>
  %y = call {float, float, float, float} @llvm.nvvm.mma.m16n8k16.row.col.f32.f32(
      <2 x half> %x0, <2 x half> %x1, <2 x half> %x2, <2 x half> %x3, <2 x half> %w0, <2 x half> %w1,
      float %c0, float %c1, float %c2, float %c3) convergent
  ret {float, float, float, float} %y
}

define internal {float, float, float, float} @multiply_bf16(
    i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
    float %c0, float %c1, float %c2, float %c3) alwaysinline convergent {
  %y = call {float, float, float, float} @llvm.nvvm.mma.m16n8k16.row.col.bf16(
      i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
      float %c0, float %c1, float %c2, float %c3) convergent
  ret {float, float, float, float} %y
}

define internal i32 @to_tf32(i32 %bits) alwaysinline {
  %x = bitcast i32 %bits to float
  %y = call i32 @llvm.nvvm.f2tf32.rna(float %x)
  ret i32 %y
}

define internal {float, float, float, float} @multiply_f32(
    i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
    float %c0, float %c1, float %c2, float %c3) alwaysinline convergent {
  %x0 = call i32 @to_tf32(i32 %a0)
  %x1 = call i32 @to_tf32(i32 %a1)
  %x2 = call i32 @to_tf32(i32 %a2)
  %x3 = call i32 @to_tf32(i32 %a3)
  %w0 = call i32 @to_tf32(i32 %b0)
  %w1 = call i32 @to_tf32(i32 %b1)
  %y = call {float, float, float, float} @llvm.nvvm.mma.m16n8k8.row.col.tf32(
      i32 %x0, i32 %x1, i32 %x2, i32 %x3, i32 %w0, i32 %w1,
      float %c0, float %c1, float %c2, float %c3) convergent
  ret {float, float, float, float} %y
}

define internal {i32, i32, i32, i32} @multiply_bytes(
    i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
    i32 %c0, i32 %c1, i32 %c2, i32 %c3) alwaysinline convergent {
  %y = call {i32, i32, i32, i32} @llvm.nvvm.mma.m16n8k32.row.col.s8(
      i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
      i32 %c0, i32 %c1, i32 %c2, i32 %c3) convergent
  ret {i32, i32, i32, i32} %y
}
