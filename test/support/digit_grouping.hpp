// The global locale of a C++ program that has adopted its user's, whichever ones this host has.
#pragma once

#include <locale>
#include <string>

#include "base/immovable.hpp"

namespace weft::test {

// While it lives, streams take `separator` for part of a number: ',' in English, '.' in German and
// ' ' in French.
class DigitGrouping : base::Immovable {
 public:
  explicit DigitGrouping(char separator)
      : earlier_{std::locale::global({std::locale::classic(), new Punctuation{separator}})} {}
  ~DigitGrouping() { std::locale::global(earlier_); }

 private:
  class Punctuation final : public std::numpunct<char> {
   public:
    explicit Punctuation(char separator) : separator_{separator} {}

   private:
    char do_thousands_sep() const override { return separator_; }
    std::string do_grouping() const override { return "\3"; }

    char separator_;
  };

  std::locale earlier_;
};

}  // namespace weft::test
