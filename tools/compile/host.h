// The host: the architecture and system on which a program loads.
#pragma once

#include <string>
#include <vector>

#include "tenon/driver/environment.h"

namespace tenon::compiler {

// The triple on which all of `stated` agree, or this machine's if there is none. Other names of an
// architecture, and vendors that say nothing, are dropped: amd64-pc-linux-gnu is x86_64-linux-gnu.
std::string settle_host(const std::vector<driver::Located>& stated);

}  // namespace tenon::compiler
