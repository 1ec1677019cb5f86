#include "coll/agree.hpp"

#include <string>
#include <vector>

#include "coll/values.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::coll {
namespace {

// Each field is reduced to its maximum.
struct ErrorSummary {
  std::int64_t failed_rank_from_end;
  std::int64_t value;
  std::int64_t inverted_value;
};

}  // namespace

Task<base::FirstError> bcast_error(Call call, const base::FirstError& own, Rank root) {
  const base::Error* error = call.rank() == root ? own.error() : nullptr;
  const int own_code = error != nullptr ? error->code() : MPI_SUCCESS;
  const int code = co_await bcast_value(call, own_code, root);
  base::FirstError outcome;
  if (code != MPI_SUCCESS) {
    const std::string_view text = error != nullptr ? error->what() : "";
    auto bcast_cause = bcast_list(call, std::vector<char>{text.begin(), text.end()}, root);
    const std::vector<char> cause = co_await bcast_cause;
    outcome.record({code, std::string{cause.begin(), cause.end()}});
  }
  co_return outcome;
}

Task<> agree(Call call, const base::FirstError& own, MustMatch must_match) {
  const ErrorSummary summary{own.error() != nullptr ? call.size() - call.rank() : 0,
                             must_match.value, ~must_match.value};
  ErrorSummary outcome{};
  const OrInPlace<Buffer> send = buffer_of(summary);
  const Buffer receive = buffer_of(outcome);
  const Reducer maximum{*datatype::Operator::predefined(MPI_MAX),
                        *datatype::Type::predefined(MPI_INT64_T)};
  co_await allreduce(call, send, receive, maximum);
  if (outcome.failed_rank_from_end != 0) {
    const auto failed_rank = static_cast<Rank>(call.size() - outcome.failed_rank_from_end);
    const base::FirstError failure = co_await bcast_error(call, own, failed_rank);
    base::fail(failure.error()->code(), "{}{}",
               call.rank() == failed_rank ? "" : base::format("on rank {}: ", failed_rank),
               failure.error()->what());
  }
  if (outcome.value != ~outcome.inverted_value) {
    base::fail(MPI_ERR_NOT_SAME, "the {} must be the same on every rank, and is not",
               must_match.name);
  }
}

}  // namespace weft::coll
