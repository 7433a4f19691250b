// WebGPU copies only whole words. This kernel copies any bytes, and each thread owns a word of the
// destination. Its dims are the first byte to read, the first to write, and their number.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;
@group(0) @binding(255) var<uniform> dims: vec4u;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let at = dims.z / 4u + id.y * groups.x * 64u + id.x;
  if (at * 4u >= dims.z + dims.w) { return; }
  var word = destination[at];
  for (var i = 0u; i < 4u; i++) {
    let moved = at * 4u + i - dims.z;
    if (moved < dims.w) {
      let place = dims.y + moved;
      let value = (source[place / 4u] >> (place % 4u * 8u)) & 255u;
      word = (word & ~(255u << (i * 8u))) | (value << (i * 8u));
    }
  }
  destination[at] = word;
}
