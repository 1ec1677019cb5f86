// What every use of PMIx's library needs: a check of its results, and lists of its attributes.
// It is a header alone, so that only the client and the server need PMIx to build.
#pragma once

#include <pmix.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/immovable.hpp"

namespace weft::base {

inline void check_pmix(pmix_status_t status, std::string_view action) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    fail(MPI_ERR_OTHER, "cannot {}: PMIx reports {}", action, PMIx_Error_string(status));
  }
}

// The list owns copies of the values.
class PmixAttributes : Immovable {
 public:
  PmixAttributes() = default;

  ~PmixAttributes() {
    for (pmix_info_t& attribute : attributes_) {
      PMIX_INFO_DESTRUCT(&attribute);
    }
  }

  void add(const char* key, const void* value, pmix_data_type_t type) {
    check_pmix(PMIx_Info_load(&attributes_.emplace_back(), key, value, type), "make a request");
  }

  void add(const char* key, std::uint16_t number) { add(key, &number, PMIX_UINT16); }
  void add(const char* key, std::uint32_t number) { add(key, &number, PMIX_UINT32); }
  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add(const char* key, PmixAttributes& nested) {
    const pmix_data_array_t array{PMIX_INFO, nested.size(), nested.data()};
    add(key, &array, PMIX_DATA_ARRAY);
  }

  void add_flag(const char* key) {
    const bool set = true;
    add(key, &set, PMIX_BOOL);
  }

  pmix_info_t* data() { return attributes_.data(); }
  std::size_t size() const { return attributes_.size(); }

 private:
  std::vector<pmix_info_t> attributes_;
};

}  // namespace weft::base
