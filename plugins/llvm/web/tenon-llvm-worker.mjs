// A worker that helps with every launch.
import { Thread, UNCLAIMED } from "./tenon-llvm-thread.mjs";
import { serve } from "./tenon-system.mjs";

// Launches follow one another sooner than a thread wakes.
const SPINS = 50_000;

serve(async (setup) => {
  const thread = await Thread.create(setup);
  return () => {
    for (const { words } = thread; ; thread.work()) {
      for (let spin = 0; spin < SPINS && Atomics.load(words, UNCLAIMED) === 0; ++spin);
      Atomics.wait(words, UNCLAIMED, 0);
    }
  };
});
