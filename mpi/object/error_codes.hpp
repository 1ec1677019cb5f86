// Error classes and codes, those of the standard and those that users add, with their texts.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/immovable.hpp"

namespace weft::mpi {

// It needs no engine, because MPI allows these calls at any time. Callers serialise their calls.
class ErrorCodes : base::Immovable {
 public:
  static ErrorCodes& of_process();

  // Both throw MPI_ERR_ARG for a number that is not a code.
  int class_of(int code) const;
  std::string text_of(int code) const;

  // For a message, and for any number: "MPI_ERR_RANK", or "error code 16385 (its text)".
  std::string describe(int code) const;

  int add_class();
  int add_code(int error_class);
  void set_text(int code, std::string_view text);

  // A code goes only after its text, and a class only after its text and its codes.
  void remove_class(int error_class);
  void remove_code(int code);
  void remove_text(int code);

  // The value of MPI_LASTUSEDCODE, the largest class in use, at an address that stays valid.
  const int& last_class() const { return last_class_; }

 private:
  struct Added {
    int error_class;
    std::string text;
  };

  int next_code() const;
  const Added& added(int code) const;
  void check_is_class(int code) const;
  void remove(int code);

  std::map<int, Added> added_;
  int last_class_ = MPI_ERR_LASTCODE;
};

// Weft returns classes as its codes, so that programs may compare them with MPI_ERR_*. To keep the
// cause from being lost under MPI_ERRORS_RETURN, the text of that code ends with it from now on,
// on this thread, until the thread's next error.
void remember_cause(std::string_view call, const base::Error& error);

}  // namespace weft::mpi
