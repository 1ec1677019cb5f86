#include "io/agreement.hpp"

#include <string>
#include <vector>

#include "coll/values.hpp"
#include "datatype/reducer.hpp"

namespace weft::io {
namespace {

// Each field is reduced to its maximum.
struct Vote {
  std::int64_t failed_rank_from_end;
  std::int64_t value;
  std::int64_t inverted_value;
};

base::Task<> throw_error_of(coll::Call call, coll::Rank culprit, const base::Error* own) {
  const bool is_culprit = call.rank() == culprit;
  const std::string_view text = is_culprit ? own->what() : "";
  const int own_code = is_culprit ? own->code() : MPI_SUCCESS;
  const int code = co_await coll::bcast_value(call, own_code, culprit);
  auto hear_cause = coll::bcast_list(call, std::vector<char>{text.begin(), text.end()}, culprit);
  const std::vector<char> cause = co_await hear_cause;
  base::fail(code, "{}{}", is_culprit ? "" : base::format("on rank {}: ", culprit),
             std::string_view{cause.data(), cause.size()});
}

}  // namespace

base::Task<> agree(coll::Call call, const base::Failure& own, Same same) {
  const Vote vote{own.error() != nullptr ? call.size() - call.rank() : 0, same.value, ~same.value};
  Vote outcome{};
  const coll::OrInPlace<coll::Buffer> send = coll::buffer_of(vote);
  const coll::Buffer receive = coll::buffer_of(outcome);
  const datatype::Reducer maximum{*datatype::Operator::predefined(MPI_MAX),
                                  *datatype::Type::predefined(MPI_INT64_T)};
  co_await coll::allreduce(call, send, receive, maximum);
  if (outcome.failed_rank_from_end != 0) {
    const auto culprit = static_cast<coll::Rank>(call.size() - outcome.failed_rank_from_end);
    co_await throw_error_of(call, culprit, own.error());
  }
  if (outcome.value != ~outcome.inverted_value) {
    base::fail(MPI_ERR_NOT_SAME, "the {} must be the same on every rank, and is not", same.name);
  }
}

}  // namespace weft::io
