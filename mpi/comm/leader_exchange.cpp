#include "mpi/comm/leader_exchange.hpp"

#include <utility>

#include "coll/values.hpp"

namespace weft::mpi {
namespace {

base::Packed pack_code_and_bytes(int code, base::Bytes bytes) {
  base::Serializer writer;
  writer.value(code);
  writer.bytes(bytes);
  return writer.packed();
}

}  // namespace

base::Task<base::Packed> LeaderExchange::swap(base::Packed leaders_message) const {
  base::Packed outcome;
  if (call.rank() == leader) {
    try {
      const base::Packed answer = co_await swap_with_other_leader(std::move(leaders_message));
      outcome = pack_outcome(answer);
    } catch (...) {
      outcome = pack_outcome(base::current_error());
    }
  }
  co_return co_await share_outcome(call, leader, std::move(outcome));
}

base::Packed pack_outcome(base::Bytes result) {
  return pack_code_and_bytes(MPI_SUCCESS, result);
}

base::Packed pack_outcome(const base::Error& error) {
  return pack_code_and_bytes(error.code(), base::bytes_of_text(error.what()));
}

base::Task<base::Packed> share_outcome(coll::Call call, int leader, base::Packed outcome) {
  outcome = co_await coll::bcast_list(call, std::move(outcome), leader);
  base::Deserializer reader{outcome};
  const auto code = reader.value<int>();
  const base::Bytes rest = reader.bytes();
  if (code != MPI_SUCCESS) {
    throw base::Error{code, base::text_of(rest)};
  }
  co_return base::Packed{rest.begin(), rest.end()};
}

}  // namespace weft::mpi
