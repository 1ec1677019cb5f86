#include "api/fortran/sections.hpp"

#include <map>
#include <mutex>

#include "api/fortran/handles.hpp"
#include "api/fortran/sentinels.hpp"

namespace weft::fortran {
namespace {

// An error handler gets only a code, so each cause has its own code, with the cause as its string.
int code_for(int error_class, const std::string& cause) {
  static std::mutex lock;
  static auto* const codes = new std::map<std::string, int>;
  const std::scoped_lock guard{lock};
  const auto [entry, is_new] = codes->try_emplace(cause, error_class);
  if (is_new) {
    PMPI_Add_error_code(error_class, &entry->second);
    PMPI_Add_error_string(entry->second, cause.c_str());
  }
  return entry->second;
}

}  // namespace

Sections::Sections(const char* call, CompletionKind completion_kind)
    : call_{call}, completion_kind_{completion_kind} {}

Sections::~Sections() {
  if (completion_kind_ == CompletionKind::in_call && !refused()) {
    for (const SectionCopy& copy : copies_) {
      copy.write_back();
    }
  }
}

Sections::Described Sections::described(const Descriptor* buffer, MPI_Count count, int datatype,
                                        Access access) {
  auto* const item = to_c<MPI_Datatype>(datatype);
  if (!has_gaps(*buffer) || count <= 0 || item == MPI_DATATYPE_NULL) [[likely]] {
    return {to_address(buffer->address), count, item};
  }
  const Shape shape{*buffer};
  if (!shape.holds(count, item)) {
    refuse(MPI_ERR_COUNT, "the count and the datatype reach outside the array section");
    return {};
  }
  if (!shape.is_tiled_by(item)) {
    return {staged(buffer, access), count, item};
  }
  return {buffer->address, 1, types_.emplace_back(shape.first(count, item)).get()};
}

void* Sections::staged(const Descriptor* buffer, Access access) {
  if (!has_gaps(*buffer)) [[likely]] {
    return to_address(buffer->address);
  }
  if (completion_kind_ == CompletionKind::unseen) {
    refuse(MPI_ERR_TYPE,
           "an item of the datatype spans a gap in the array section; pass a contiguous array, "
           "or the datatype of the section's elements");
    return nullptr;
  }
  const SectionCopy& copy =
      copies_.emplace_back(*buffer, access, completion_kind_ != CompletionKind::in_call);
  if (copy.address() == nullptr) {
    refuse(MPI_ERR_NO_MEM, "there is no memory for a contiguous copy of the array section");
  } else if (completion_kind_ != CompletionKind::each_start) {
    copy.fill();
  }
  return copy.address();
}

void* Sections::contiguous(const Descriptor* buffer) {
  if (has_gaps(*buffer)) {
    refuse(MPI_ERR_BUFFER, "the array section has gaps, and this call needs contiguous memory");
  }
  return to_address(buffer->address);
}

void Sections::refuse(int error_class, const std::string& cause) {
  refusal_ = code_for(error_class, call_ + (": " + cause));
}

int Sections::raise(MPI_Comm comm) const {
  PMPI_Comm_call_errhandler(comm, refusal_);
  return refusal_;
}

int Sections::raise(MPI_Win win) const {
  PMPI_Win_call_errhandler(win, refusal_);
  return refusal_;
}

int Sections::raise(MPI_File file) const {
  PMPI_File_call_errhandler(file, refusal_);
  return refusal_;
}

void Sections::leave_with(const int* request, int code) {
  if (!copies_.empty() && code == MPI_SUCCESS) {
    keep_copies(*request, std::move(copies_), completion_kind_ == CompletionKind::with_request);
  }
}

int raise_cannot_free() {
  const int code = code_for(MPI_ERR_REQUEST,
                            "MPI_Request_free: the operation still uses a copy of an array "
                            "section; wait for it, or give it a contiguous array");
  PMPI_Comm_call_errhandler(MPI_COMM_SELF, code);
  return code;
}

}  // namespace weft::fortran
