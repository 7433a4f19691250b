// What counts as faster, on times that are drawn rather than measured.
#include "tenon/tune/measurement.h"

#include <gtest/gtest.h>

#include <random>

namespace tenon::tuning {
namespace {

// Of 1000 races on a machine whose speed changes threefold from turn to turn, and by `noise` within
// a turn.
int races_won(double true_speedup, double noise, size_t turns) {
  std::mt19937 engine(turns);
  std::uniform_real_distribution<double> load(1, 3);
  std::lognormal_distribution<double> jitter(0, noise);
  int won = 0;
  for (int race = 0; race < 1000; ++race) {
    Turns challenger;
    Turns holder;
    for (size_t turn = 0; turn < turns; ++turn) {
      const double seconds = load(engine);
      holder.push_back(seconds * jitter(engine));
      challenger.push_back(seconds * jitter(engine) / true_speedup);
    }
    won += beats(challenger, holder) ? 1 : 0;
  }
  return won;
}

TEST(Measurement, NoiseAloneSeldomWins) {
  for (const size_t turns : {kLeastTurns, size_t{30}, size_t{200}}) {
    EXPECT_LE(races_won(1, 0.3, turns), 5) << turns;
  }
}

TEST(Measurement, AGainWithinTheMarginNeverWins) { EXPECT_EQ(races_won(1.01, 0.001, 200), 0); }

TEST(Measurement, AGainAboveTheNoiseWinsThoughTheMachineDrifts) {
  EXPECT_GE(races_won(1.08, 0.01, kLeastTurns), 990);
  EXPECT_GE(races_won(1.08, 0.05, 200), 990);
}

TEST(Measurement, TooFewTurnsProveNothing) { EXPECT_EQ(races_won(10, 0.01, kLeastTurns - 1), 0); }

}  // namespace
}  // namespace tenon::tuning
