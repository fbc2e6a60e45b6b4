// Keeps freed large blocks for the next call. Faulting fresh memory in costs several times the
// arithmetic done on it, and malloc hands large blocks straight back to the system.
#pragma once

#include <c10/core/Allocator.h>

namespace ascend_ragged::cpu {

// The pool for blocks worth keeping, and torch's own allocator for the rest.
c10::Allocator* allocator_for(size_t bytes);

}  // namespace ascend_ragged::cpu
