// Collective calls in which the last of four ranks differs from the others.
#pragma once

namespace weft::test {

// Prints "CASE RANK refused|done|other: the error's text" for each.
// It needs WEFT_CHECK, and would otherwise hang.
void disagree_in_every_way();

}  // namespace weft::test
