#include "base/pmix/spawn_request.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace weft::base {

bool SpawnRequest::names_hosts() const {
  return std::ranges::any_of(programs, &Program::names_hosts);
}

Packed SpawnRequest::pack() const {
  Serializer writer;
  writer.texts(variables);
  for (const Program& program : programs) {
    writer.texts(program.command);
    writer.value(program.processes);
    writer.text(program.directory);
    writer.text(program.hosts);
    writer.text(program.host_file);
    writer.texts(program.variables);
  }
  return writer.packed();
}

SpawnRequest SpawnRequest::unpack(Bytes packed) {
  Deserializer reader{packed};
  SpawnRequest request;
  request.variables = reader.texts();
  do {
    Program& program = request.programs.emplace_back();
    program.command = reader.texts();
    program.processes = reader.value<int>();
    program.directory = reader.text();
    program.hosts = reader.text();
    program.host_file = reader.text();
    program.variables = reader.texts();
    if (program.command.empty() || program.processes < 1) {
      fail(MPI_ERR_ARG, "the request has a program without a command or without processes");
    }
  } while (!reader.at_end());
  return request;
}

Packed SpawnAnswer::pack() const {
  Serializer writer;
  writer.value(kind);
  writer.text(text);
  return writer.packed();
}

SpawnAnswer SpawnAnswer::unpack(Bytes packed) {
  Deserializer reader{packed};
  SpawnAnswer answer;
  answer.kind = reader.value<Kind>();
  answer.text = reader.text();
  return answer;
}

}  // namespace weft::base
