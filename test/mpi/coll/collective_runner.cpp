#include "mpi/coll/collective_runner.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/immovable.hpp"
#include "support/mpi.hpp"

namespace weft::test {
namespace {

// An array that converts to a pointer of either width.
class Numbers : base::Immovable {
 public:
  explicit Numbers(const std::vector<int>& values, std::size_t scale = 1) {
    for (const int value : values) {
      narrow_.push_back(value * static_cast<int>(scale));
      wide_.push_back(narrow_.back());
    }
  }

  ~Numbers() {
    std::ranges::fill(narrow_, -1);
    std::ranges::fill(wide_, -1);
  }

  operator const int*() const { return narrow_.data(); }
  operator const MPI_Count*() const { return wide_.data(); }

 private:
  std::vector<int> narrow_;
  std::vector<MPI_Count> wide_;
};

// A region as MPI takes it.
struct Argument : base::Immovable {
  Argument(const Region& region, Element element)
      : address{region.in_place ? MPI_IN_PLACE : region.memory.data()},
        count{region.count()},
        counts{region.counts},
        displacements{region.displacements},
        byte_displacements{region.displacements, region.extent},
        type{element == Element::byte ? MPI_UINT8_T : MPI_UINT32_T} {
    if (element == Element::triple) {
      MPI_Type_contiguous(3, type, &type);
      derived.push_back(type);
    }
    if (region.spaced) {
      MPI_Type_create_resized(type, 0, static_cast<MPI_Aint>(region.extent), &type);
      derived.push_back(type);
    }
    MPI_Type_commit(&type);
    types.assign(region.counts.size(), type);
  }

  ~Argument() {
    for (MPI_Datatype& each : derived) {
      MPI_Type_free(&each);
    }
  }

  void* address;
  int count;
  Numbers counts;
  Numbers displacements;
  Numbers byte_displacements;
  MPI_Datatype type;
  std::vector<MPI_Datatype> types;
  std::vector<MPI_Datatype> derived;
};

// Calls the one of a collective's four functions that the form asks for.
struct Caller {
  template <class... Functions, class... Arguments>
  MPI_Request operator()(std::tuple<Functions...> functions, const Arguments&... arguments) const {
    const auto [blocking, nonblocking, persistent, large_count] = functions;
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == Form::blocking) {
      blocking(arguments..., comm);
    } else if (form == Form::nonblocking) {
      nonblocking(arguments..., comm, &request);
    } else if (form == Form::persistent) {
      persistent(arguments..., comm, MPI_INFO_NULL, &request);
    } else {
      large_count(arguments..., comm);
    }
    return request;
  }

  Form form;
  MPI_Comm comm;
};

#define FORMS(Name, name) \
  std::make_tuple(MPI_##Name, MPI_I##name, MPI_##Name##_init, MPI_##Name##_c)

MPI_Request move_data(Caller call, const Role& role, const Argument& out, const Argument& in) {
  const Argument& only = role.send.counts.empty() ? in : out;
  switch (role.scenario.kind) {
    case Kind::bcast:
      return call(FORMS(Bcast, bcast), only.address, only.count, only.type, role.root);
    case Kind::gather:
      return call(FORMS(Gather, gather), out.address, out.count, out.type, in.address, in.count,
                  in.type, role.root);
    case Kind::gatherv:
      return call(FORMS(Gatherv, gatherv), out.address, out.count, out.type, in.address, in.counts,
                  in.displacements, in.type, role.root);
    case Kind::scatter:
      return call(FORMS(Scatter, scatter), out.address, out.count, out.type, in.address, in.count,
                  in.type, role.root);
    case Kind::scatterv:
      return call(FORMS(Scatterv, scatterv), out.address, out.counts, out.displacements, out.type,
                  in.address, in.count, in.type, role.root);
    case Kind::allgather:
      return call(FORMS(Allgather, allgather), out.address, out.count, out.type, in.address,
                  in.count, in.type);
    case Kind::allgatherv:
      return call(FORMS(Allgatherv, allgatherv), out.address, out.count, out.type, in.address,
                  in.counts, in.displacements, in.type);
    case Kind::alltoall:
      return call(FORMS(Alltoall, alltoall), out.address, out.count, out.type, in.address, in.count,
                  in.type);
    case Kind::alltoallv:
      return call(FORMS(Alltoallv, alltoallv), out.address, out.counts, out.displacements, out.type,
                  in.address, in.counts, in.displacements, in.type);
    default:
      return call(FORMS(Alltoallw, alltoallw), out.address, out.counts, out.byte_displacements,
                  out.types.data(), in.address, in.counts, in.byte_displacements, in.types.data());
  }
}

MPI_Request reduce_data(Caller call, const Role& role, const Argument& out, const Argument& in,
                        MPI_Op op) {
  const int count = role.scenario.count;
  switch (role.scenario.kind) {
    case Kind::reduce:
      return call(FORMS(Reduce, reduce), out.address, in.address, count, in.type, op, role.root);
    case Kind::allreduce:
      return call(FORMS(Allreduce, allreduce), out.address, in.address, count, in.type, op);
    case Kind::reduce_scatter_block:
      return call(FORMS(Reduce_scatter_block, reduce_scatter_block), out.address, in.address,
                  role.block_counts.front(), in.type, op);
    case Kind::reduce_scatter:
      return call(FORMS(Reduce_scatter, reduce_scatter), out.address, in.address,
                  Numbers{role.block_counts}, in.type, op);
    case Kind::scan:
      return call(FORMS(Scan, scan), out.address, in.address, count, in.type, op);
    default:
      return call(FORMS(Exscan, exscan), out.address, in.address, count, in.type, op);
  }
}

}  // namespace

CollectiveRunner::CollectiveRunner(const Scenario& scenario, MPI_Comm comm, MPI_Comm members)
    : role_{scenario, rank(members)}, comm_{comm} {}

MPI_Request CollectiveRunner::call(Form form) {
  const Caller caller{form, comm_};
  const Element element = role_.scenario.element;
  const Argument send{role_.send, element};
  const Argument receive{role_.receive, element};
  if (!role_.scenario.reduces()) {
    return move_data(caller, role_, send, receive);
  }
  if (element != Element::triple) {
    return reduce_data(caller, role_, send, receive, MPI_SUM);
  }
  MPI_Op compose = MPI_OP_NULL;
  MPI_Op_create(compose_triples(role_.receive.spaced), 0, &compose);
  MPI_Request request = reduce_data(caller, role_, send, receive, compose);
  MPI_Op_free(&compose);
  return request;
}

std::string CollectiveRunner::run(Form form) {
  MPI_Request request = call(form);
  if (form != Form::persistent) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return role_.mismatch();
  }
  std::string report;
  for (int start = 0; start < 2; ++start) {
    role_.reset();
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    report += role_.mismatch();
  }
  MPI_Request_free(&request);
  return report;
}

}  // namespace weft::test
