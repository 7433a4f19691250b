// What `tenon serve` and its client say to each other, in the messages of channel.h.
//
// The server starts with a line: kGreeting, then kVersion. After that it only replies. Each of the
// client's messages gets any number of ["announce", activity], and then either ["answer", value] or
// ["error", status, text].
//
//   ["hello", threads or none, whether to use caches]   first; gives the host's triple
//   ["offer", [[digest, bytes]...]]    an artifact's pieces; gives the numbers of those it lacks
//   ["pieces", [contents...]]          the next of those
//   ["complete"]                       gives the path by which the worker can load the artifact
//   ["ask", [handle...], request]      releases the handles, and has the worker answer requests.h
//   ["end"]                            has the worker exit, and reports if that goes wrong
//   ["abandon"]                        kills the worker at any time; the reply is ["abandoned"]
//
// A worker is started when one is needed. Its handles end with it, and artifacts do not.
#pragma once

#include <string_view>

namespace tenon::serve {

inline constexpr std::string_view kGreeting = "tenon serve ";
// Both sides must have the same. Raise the protocol's with any change to a message or a request.
inline constexpr std::string_view kVersion = TENON_VERSION " (protocol 1)";

}  // namespace tenon::serve
