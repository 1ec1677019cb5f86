// Between Fortran's strings, which have a length and are padded with blanks, and those of C.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/immovable.hpp"

namespace weft::fortran {

// What becomes of the blanks that a string starts with.
enum class Leading { dropped, kept };

class String : base::Immovable {
 public:
  String(const char* characters, std::size_t length, Leading leading = Leading::dropped);
  ~String();

  operator const char*() const { return text_.c_str(); }

 private:
  std::string text_;
};

// A buffer for `room` characters from C. The program's string changes only if the call writes them.
class StringOutput : base::Immovable {
 public:
  StringOutput(char* characters, std::size_t length, int room);
  ~StringOutput();

  operator char*() { return text_.data(); }

 private:
  char* characters_;
  std::size_t length_;
  std::vector<char> text_;
};

// The size of a program's buffer going in, and of a string coming out. C counts the null in both.
class LengthArgument : base::Immovable {
 public:
  explicit LengthArgument(int* size);
  ~LengthArgument();

  operator int*() { return &with_null_; }

 private:
  int* size_;
  int with_null_;
};

// An array of strings, which in C ends with a null pointer.
class Strings {
 public:
  Strings() = default;
  Strings(const char* array, std::size_t length, int count);

  void add(std::string text) { texts_.push_back(std::move(text)); }
  operator char**();

 private:
  std::vector<std::string> texts_;
  std::vector<char*> pointers_;
};

// The arguments of commands to spawn: array(command, argument), where a blank one ends each list.
class Arguments {
 public:
  Arguments(const char* array, std::size_t length, int commands);

  char** of_first();
  char*** of_each();

 private:
  std::vector<Strings> lists_;
  std::vector<char**> pointers_;
};

}  // namespace weft::fortran
