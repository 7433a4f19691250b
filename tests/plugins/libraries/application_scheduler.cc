// An application that uses the Arm Compute Library itself. It starts a session of the artifact that
// it is given, and prints what became of its scheduler.
#include <arm_compute/runtime/Scheduler.h>
#include <tenon/api/runtime.h>

int main(int /*count*/, char** arguments) {
  using arm_compute::Scheduler;
  arm_compute::IScheduler* before = &Scheduler::get();
  before->set_num_threads(3);
  const tenon::Session session =
      *tenon::Session::create(*tenon::Model::load(*tenon::Context::create(), arguments[1]));
  std::printf("%s, %u threads\n", &Scheduler::get() == before ? "kept" : "replaced",
              Scheduler::get().num_threads());
}
