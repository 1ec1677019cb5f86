// Streams as MPI objects, and the errors of enqueued calls.
#include <array>
#include <string>

#include "mpi/stream/fixture.hpp"

namespace weft::test {
namespace {

TEST_CASE("MPIX_Info_set_hex writes bytes in the order of memory, and a bad stream is refused") {
  const ErrorsReturn errors{MPI_COMM_SELF};
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  const std::array<unsigned char, 3> bytes{0x01, 0xab, 0xf0};
  MPIX_Info_set_hex(info, "value", bytes.data(), bytes.size());
  std::array<char, 16> text{};
  int length = text.size();
  int found = 0;
  MPI_Info_get_string(info, "value", &length, text.data(), &found);
  CHECK(std::string{text.data()} == "01abf0");
  expect_error(MPIX_Info_set_hex(info, "value", bytes.data(), -1), MPI_ERR_ARG, "negative");

  MPI_Info_set(info, "type", "cudaStream_t");
  MPIX_Stream stream = MPIX_STREAM_NULL;
  for (const char* value : {"01abf0", "0x00000000000000", "000000000000000g", "-000000000000000"}) {
    MPI_Info_set(info, "value", value);
    expect_error(MPIX_Stream_create(info, &stream), MPI_ERR_INFO_VALUE, "MPIX_Info_set_hex");
  }
  MPI_Info_delete(info, "value");
  expect_error(MPIX_Stream_create(info, &stream), MPI_ERR_INFO_VALUE, "MPIX_Info_set_hex");
  expect_error(MPIX_Stream_free(&stream), MPI_ERR_ARG, "MPIX_STREAM_NULL");
  MPI_Info_free(&info);
}

TEST_CASE("a stream is refused, with the cause, if no kernel can be loaded", "[.no-kernels]") {
  const ErrorsReturn errors{MPI_COMM_SELF};
  const OnDevice scope{own_device()};
  MPIX_Stream stream = MPIX_STREAM_NULL;
  expect_error(make_stream(nullptr, {}, stream), MPI_ERR_UNSUPPORTED_OPERATION,
               "CUDA_ERROR_JIT_COMPILATION_DISABLED");
}

#if CUDA_VERSION >= 12040
TEST_CASE("a green context can be destroyed once its streams have been freed") {
  const OnDevice scope{own_device()};
  CUdevResource multiprocessors{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  CUDA(cuDeviceGetDevResource)(own_device(), &multiprocessors, CU_DEV_RESOURCE_TYPE_SM);
  CUDA(cuDevResourceGenerateDesc)(&description, &multiprocessors, 1);
  CUDA(cuGreenCtxCreate)(&green, description, own_device(), CU_GREEN_CTX_DEFAULT_STREAM);
  CUDA(cuCtxFromGreenCtx)(&context, green);
  CUstream own_stream = nullptr;
  CUDA(cuGreenCtxStreamCreate)(&own_stream, green, CU_STREAM_NON_BLOCKING, 0);

  CUDA(cuCtxPushCurrent)(context);
  for (CUstream cuda : {own_stream, CUstream{}}) {
    MPIX_Stream stream = MPIX_STREAM_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    make_stream(cuda, {}, stream);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
    const Memory sum = holding({1});
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum.data(), 1, MPI_UINT32_T, MPI_SUM, comm);
    CUDA(cuStreamSynchronize)(cuda);
    CHECK(mismatch(sum, {static_cast<std::uint32_t>(size())}) == "");
    MPI_Comm_free(&comm);
    MPIX_Stream_free(&stream);
  }
  CUDA(cuCtxPopCurrent)(&context);

  // MPI_Finalize then has nothing of the green context's to free.
  CUDA(cuStreamDestroy)(own_stream);
  CUDA(cuGreenCtxDestroy)(green);
}
#endif

TEST_CASE("a duplicate of a communicator has its stream") {
  const StreamFixture fixture;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(fixture.comm, &copy);
  MPIX_Stream stream = MPIX_STREAM_NULL;
  MPIX_Comm_get_stream(copy, 0, &stream);
  CHECK(stream == fixture.stream);
  const Memory sum = holding({1});
  MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum.data(), 1, MPI_UINT32_T, MPI_SUM, copy);
  MPI_Comm_free(&copy);
  fixture.synchronize();
  CHECK(mismatch(sum, {static_cast<std::uint32_t>(size())}) == "");
  MPIX_Comm_get_stream(MPI_COMM_WORLD, 0, &stream);
  CHECK(stream == MPIX_STREAM_NULL);
}

TEST_CASE("a message for one stream of a rank does not match a receive on another") {
  std::array<MPIX_Stream, 2> streams{MPIX_STREAM_NULL, MPIX_STREAM_NULL};
  MPIX_Stream_create(MPI_INFO_NULL, streams.data());
  MPI_Comm comm = MPI_COMM_NULL;
  MPIX_Stream_comm_create_multiplex(MPI_COMM_WORLD, 2, streams.data(), &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPIX_Start_progress_thread(streams[0]);
  const std::array sent{10, 11};
  std::array received{0, 0};
  std::array<MPI_Request, 2> requests{};
  MPIX_Stream_irecv(received.data(), 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, -1, 0,
                    requests.data());
  MPIX_Stream_isend(&sent[1], 1, MPI_INT, next_rank(), 0, comm, 0, 1, &requests[1]);
  MPIX_Stream_send(sent.data(), 1, MPI_INT, next_rank(), 0, comm, 1, 0);
  MPIX_Stream_recv(&received[1], 1, MPI_INT, previous_rank(), 0, comm, 0, 1, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(received == sent);

  expect_error(MPIX_Stream_send(sent.data(), 1, MPI_INT, 0, 0, comm, 0, 2), MPI_ERR_ARG, "index 2");
  expect_error(MPIX_Send_enqueue(sent.data(), 1, MPI_INT, 0, 0, comm), MPI_ERR_COMM,
               "type=cudaStream_t");
  MPIX_Stop_progress_thread(streams[0]);
  MPIX_Stream_free(streams.data());
  expect_error(MPIX_Send_enqueue(sent.data(), 1, MPI_INT, 0, 0, comm), MPI_ERR_COMM, "freed");
  MPI_Comm_free(&comm);
}

TEST_CASE("an enqueued call that fails releases its stream, and the next call says why") {
  const StreamFixture fixture;
  const ErrorsReturn errors{fixture.comm};
  const Memory sent = holding(words_of(rank(), 8));
  const Memory received = blank(8);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  MPIX_Isend_enqueue(sent.data(), 8, MPI_UINT32_T, next_rank(), 0, fixture.comm, &request);
  MPIX_Recv_enqueue(received.data(), 3, MPI_UINT32_T, previous_rank(), 0, fixture.comm, &status);
  MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE);
  fixture.synchronize();
  CHECK(error_class(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
  CHECK(mismatch(received, words_of(previous_rank(), 3)) == "");
  expect_error(MPIX_Bcast_enqueue(sent.data(), 8, MPI_UINT32_T, 0, fixture.comm), MPI_ERR_TRUNCATE,
               "an earlier MPIX_Recv_enqueue failed");

  fixture.pass_on(sent, received);
  fixture.synchronize();
  CHECK(mismatch(received, words_of(previous_rank(), 8)) == "");
  CHECK(MPIX_Stream_progress(fixture.stream) == MPI_SUCCESS);
}

TEST_CASE("what cannot be enqueued is refused at once") {
  const StreamFixture fixture;
  const ErrorsReturn on_stream{fixture.comm};
  const ErrorsReturn on_world;
  const Memory data = holding({1});
  expect_error(MPIX_Send_enqueue(data.data(), 1, MPI_INT, 0, 0, MPI_COMM_WORLD), MPI_ERR_COMM,
               "MPIX_Stream_comm_create");

  MPI_Op own = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &own);
  expect_error(MPIX_Allreduce_enqueue(MPI_IN_PLACE, data.data(), 1, MPI_INT, own, fixture.comm),
               MPI_ERR_OP, "predefined");
  MPI_Op_free(&own);

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(fixture.comm, &request);
  expect_error(MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "not made by");
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  if (device_count() > 1) {
    const Memory elsewhere{MemoryKind::device, 4, {(own_device() + 1) % device_count()}};
    expect_error(MPIX_Send_enqueue(elsewhere.data(), 1, MPI_INT, 0, 0, fixture.comm),
                 MPI_ERR_BUFFER, "but the stream is on GPU");
  }
}

TEST_CASE("an enqueued send may be freed, but not a receive whose wait would bring its data") {
  const StreamFixture fixture;
  const ErrorsReturn errors{fixture.comm};
  const Memory sent = holding(words_of(rank(), 8));
  const Memory received = blank(8);
  MPI_Request request = MPI_REQUEST_NULL;
  MPIX_Isend_enqueue(sent.data(), 8, MPI_UINT32_T, next_rank(), 0, fixture.comm, &request);
  CHECK(MPI_Request_free(&request) == MPI_SUCCESS);
  MPIX_Irecv_enqueue(received.data(), 8, MPI_UINT32_T, previous_rank(), 0, fixture.comm, &request);
  expect_error(MPI_Request_free(&request), MPI_ERR_REQUEST, "cannot be freed");
  MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE);
  fixture.synchronize();
  MPI_Barrier(MPI_COMM_WORLD);  // Only this says that the send has done with its buffer.
  CHECK(mismatch(received, words_of(previous_rank(), 8)) == "");
}

TEST_CASE("a request cannot cross the edge of a graph") {
  const StreamFixture fixture;
  const ErrorsReturn errors{fixture.comm};
  const Memory sent = holding(words_of(rank(), 1));
  const Memory received = blank(1);
  MPI_Request outside = MPI_REQUEST_NULL;
  MPI_Request inside = MPI_REQUEST_NULL;
  MPIX_Isend_enqueue(sent.data(), 1, MPI_INT, next_rank(), 0, fixture.comm, &outside);
  const Graph never_launched{
      fixture, [&] {
        expect_error(MPIX_Wait_enqueue(&outside, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "same graph");
        MPIX_Isend_enqueue(sent.data(), 1, MPI_INT, 0, 1, fixture.comm, &inside);
      }};
  expect_error(MPIX_Wait_enqueue(&inside, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "same graph");
  expect_error(MPI_Wait(&inside, MPI_STATUS_IGNORE), MPI_ERR_REQUEST, "captured in a graph");
  MPIX_Recv_enqueue(received.data(), 1, MPI_INT, previous_rank(), 0, fixture.comm,
                    MPI_STATUS_IGNORE);
  MPIX_Wait_enqueue(&outside, MPI_STATUS_IGNORE);
  fixture.synchronize();
  CHECK(mismatch(received, words_of(previous_rank(), 1)) == "");
}

TEST_CASE("a CUDA failure is the error of the call that met it", "[fake_driver]") {
  const StreamFixture fixture;
  const ErrorsReturn errors{fixture.comm};
  const Memory sent = holding(words_of(rank(), 8));
  const Memory received = blank(8);
  fake_driver()->fail_call("cuLaunchKernelEx", 1, CUDA_ERROR_UNKNOWN);
  expect_error(MPIX_Send_enqueue(sent.data(), 1, MPI_INT, next_rank(), 0, fixture.comm),
               MPI_ERR_OTHER, "cuLaunchKernel");
  fixture.pass_on(sent, received);
  fixture.synchronize();
  CHECK(mismatch(received, words_of(previous_rank(), 8)) == "");

  fake_driver()->fail_call("cuStreamWaitValue32_v2", 1, CUDA_ERROR_UNKNOWN);
  expect_error(MPIX_Bcast_enqueue(sent.data(), 1, MPI_INT, 0, fixture.comm), MPI_ERR_OTHER,
               "cuStreamWaitValue32");
  expect_error(MPIX_Bcast_enqueue(sent.data(), 1, MPI_INT, 0, fixture.comm), MPI_ERR_OTHER,
               "unusable");
  fixture.synchronize();
}

// For a job of its own, on the mock driver. Rank 0 never joins the call.
TEST_CASE("MPI_Finalize survives a collective that a CUDA failure has left unfinished",
          "[.][unfinished]") {
  const StreamFixture fixture;
  const ErrorsReturn errors{fixture.comm};
  const Memory sent = holding(words_of(rank(), size()));
  const Memory received = blank(size());
  if (rank() != 0) {
    fake_driver()->fail_call("cuStreamWaitValue32_v2", 1, CUDA_ERROR_UNKNOWN);
    expect_error(
        MPIX_Alltoall_enqueue(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, fixture.comm),
        MPI_ERR_OTHER, "cuStreamWaitValue32");
  }
  fixture.synchronize();
}

}  // namespace
}  // namespace weft::test
