// Attention for a few tokens against many keys, as in a step of a decoder.
#pragma once

#include "tenon/sdk/attention_problem.h"
#include "tenon/sdk/cpu/templates.h"

namespace tenon::cpu {

bool can_decode(const Job& job, const sdk::AttentionProblem& problem);
// Its launches do nothing in a run with more tokens.
void write_decoding_attention(const Job& job, const sdk::AttentionProblem& problem);

}  // namespace tenon::cpu
