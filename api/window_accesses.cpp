// Puts, gets and the accumulate family, with their request forms.
#include <memory>
#include <utility>

#include "api/windows_entries.hpp"
#include "mpi/rma/window.hpp"

namespace weft::api {
namespace {

// The call that makes the request also starts it, so `Access` may refer to that call's arguments.
template <class Access>
class AccessRequest final : public mpi::Request {
 public:
  AccessRequest(rma::Window& window, Access access)
      : Request{&outcome_, &window.communicator()}, access_{std::move(access)} {}

 private:
  void begin() override { access_(&outcome_); }

  Access access_;
  pml::Request outcome_;
};

template <class Access>
MPI_Request access_request(rma::Window& window, Access access) {
  return started_request(std::make_unique<AccessRequest<Access>>(window, std::move(access)));
}

rma::OriginArgs to_origin_args(const BufferArgument& argument) {
  const datatype::Type& type = to_type(argument.type);
  return {to_buffer(argument.address, argument.count, type), type};
}

// MPI_NO_OP ignores all three of the origin's arguments.
rma::OriginArgs to_operand(const BufferArgument& origin, const datatype::Operator& op,
                           const rma::TargetArgs& target_args) {
  const bool reads_only = &op == datatype::Operator::predefined(MPI_NO_OP);
  return reads_only ? rma::OriginArgs{{}, target_args.type} : to_origin_args(origin);
}

}  // namespace

void put(const datatype::Buffer& origin_addr, int target_rank, MPI_Aint target_disp,
         MPI_Count target_count, datatype::Type& target_datatype, rma::Window& win) {
  win.put(origin_addr, {target_rank, target_disp, target_count, target_datatype});
}

MPI_Request rput(const datatype::Buffer& origin_addr, int target_rank, MPI_Aint target_disp,
                 MPI_Count target_count, datatype::Type& target_datatype, rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  return access_request(win,
                        [&](rma::Request request) { win.put(origin_addr, target_args, request); });
}

void get(const datatype::Buffer& origin_addr, int target_rank, MPI_Aint target_disp,
         MPI_Count target_count, datatype::Type& target_datatype, rma::Window& win) {
  win.get(origin_addr, {target_rank, target_disp, target_count, target_datatype});
}

MPI_Request rget(const datatype::Buffer& origin_addr, int target_rank, MPI_Aint target_disp,
                 MPI_Count target_count, datatype::Type& target_datatype, rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  return access_request(win,
                        [&](rma::Request request) { win.get(origin_addr, target_args, request); });
}

void accumulate(const BufferArgument& origin_addr, int target_rank, MPI_Aint target_disp,
                MPI_Count target_count, datatype::Type& target_datatype, datatype::Operator& op,
                rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  win.accumulate(to_origin_args(origin_addr), target_args, op);
}

MPI_Request raccumulate(const BufferArgument& origin_addr, int target_rank, MPI_Aint target_disp,
                        MPI_Count target_count, datatype::Type& target_datatype,
                        datatype::Operator& op, rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  return access_request(win, [&](rma::Request request) {
    win.accumulate(to_origin_args(origin_addr), target_args, op, request);
  });
}

void get_accumulate(const BufferArgument& origin_addr, const BufferArgument& result_addr,
                    int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                    datatype::Type& target_datatype, datatype::Operator& op, rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  win.get_accumulate(to_operand(origin_addr, op, target_args), to_origin_args(result_addr),
                     target_args, op);
}

MPI_Request rget_accumulate(const BufferArgument& origin_addr, const BufferArgument& result_addr,
                            int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                            datatype::Type& target_datatype, datatype::Operator& op,
                            rma::Window& win) {
  const rma::TargetArgs target_args{target_rank, target_disp, target_count, target_datatype};
  return access_request(win, [&](rma::Request request) {
    win.get_accumulate(to_operand(origin_addr, op, target_args), to_origin_args(result_addr),
                       target_args, op, request);
  });
}

void fetch_and_op(const void* origin_addr, void* result_addr, datatype::Type& datatype,
                  int target_rank, MPI_Aint target_disp, datatype::Operator& op, rma::Window& win) {
  const MPI_Count count = target_rank == MPI_PROC_NULL ? 0 : 1;
  get_accumulate({origin_addr, count, datatype.handle()}, {result_addr, count, datatype.handle()},
                 target_rank, target_disp, count, datatype, op, win);
}

void compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                      datatype::Type& datatype, int target_rank, MPI_Aint target_disp,
                      rma::Window& win) {
  const MPI_Count count = target_rank == MPI_PROC_NULL ? 0 : 1;
  win.compare_and_swap(
      {to_buffer(origin_addr, count, datatype), to_buffer(result_addr, count, datatype)},
      to_buffer(compare_addr, count, datatype), {target_rank, target_disp, count, datatype});
}

}  // namespace weft::api
