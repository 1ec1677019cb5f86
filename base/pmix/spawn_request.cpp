#include "base/pmix/spawn_request.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace weft::base {

bool SpawnRequest::names_hosts() const {
  return std::ranges::any_of(programs, &Program::names_hosts);
}

Packed SpawnRequest::pack() const {
  Serializer writer;
  writer.write(variables);
  for (const Program& program : programs) {
    writer.write(program);
  }
  return writer.packed();
}

SpawnRequest SpawnRequest::unpack(Bytes packed) {
  Deserializer reader{packed};
  SpawnRequest request;
  reader.read(request.variables);
  do {
    Program& program = request.programs.emplace_back();
    reader.read(program);
    if (program.command.empty() || program.processes < 1) {
      fail(MPI_ERR_ARG, "the request has a program without a command or without processes");
    }
  } while (!reader.at_end());
  return request;
}

Packed SpawnAnswer::pack() const {
  Serializer writer;
  writer.write(kind, text);
  return writer.packed();
}

SpawnAnswer SpawnAnswer::unpack(Bytes packed) {
  SpawnAnswer answer;
  Deserializer{packed}.read(answer.kind, answer.text);
  return answer;
}

}  // namespace weft::base
