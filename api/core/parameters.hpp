// The types in which implementations of MPI functions receive their parameters.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "api/core/buffers.hpp"
#include "api/core/forms.hpp"
#include "api/core/handles.hpp"

namespace weft::api {

static_assert(std::is_same_v<MPI_Aint, MPI_Count>, "Weft needs 64-bit addresses");

// Whether a function was called through its large-count twin.
enum class Width { classic, large };

}  // namespace weft::api
