// A program that does the steps on its command line, on every rank and in order. The other side is
// at first its parent, and then whichever it has last spawned or connected to.
//
//   hint:KEY=VALUE     for the next spawn or port
//   spawn=N            starts N copies, whose steps are those after the first "--"
//   spawn-pair=N       starts one and N of them as two commands, the second with the hints
//   program=FILE       what to spawn, if not this program
//   respawn=N          N times: spawn=1 greet disconnect, and waits for the child to end
//   sign               tells a parent that respawns which process to wait for
//   accept=FILE        opens a port and writes its name to FILE
//   connect=FILE       to the port in FILE, once that exists
//   serve=SERVICE      accept, with the name published; prints "published"
//   visit=SERVICE      connect, with the name looked up
//   await=SERVICE      visit, once the name is there
//   join=DESCRIPTOR
//   greet              merges with the other side, and checks a sum and a ring of megabytes
//   high               puts this side last when it merges
//   disconnect, free   of the other side
//   wait               for a message that never comes
//   shared-memory      prints how many KiB of it this process has in use
//   mappings           prints how many it has of shared memory
//   server-memory      prints how many KiB of private memory mpirun's PMIx server has in use
//   outlive            takes a child's `sign` and disconnects, and waits for that child to end
//   describe, say=TEXT, print=VARIABLE, user=ID, abort=CODE, crash
//   return-errors      a step that fails prints its error class, and is the last
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

using Step = std::function<int(const std::string&)>;

MPI_Comm other_side = MPI_COMM_NULL;
MPI_Info hints = MPI_INFO_NULL;
int is_high = 0;
std::string program;
char** steps_of_children = MPI_ARGV_NULL;
std::array<char, MPI_MAX_PORT_NAME> port{};

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

int say(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
  return MPI_SUCCESS;
}

int add_hint(const std::string& entry) {
  const std::size_t equals = entry.find('=');
  return MPI_Info_set(hints, entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str());
}

int spawn(const std::string& count) {
  return MPI_Comm_spawn(program.c_str(), steps_of_children, std::stoi(count), hints, 0,
                        MPI_COMM_WORLD, &other_side, MPI_ERRCODES_IGNORE);
}

int spawn_pair(const std::string& count) {
  std::array commands{program.data(), program.data()};
  std::array arguments{steps_of_children, steps_of_children};
  const std::array counts{1, std::stoi(count)};
  const std::array infos{MPI_INFO_NULL, hints};
  return MPI_Comm_spawn_multiple(2, commands.data(), arguments.data(), counts.data(), infos.data(),
                                 0, MPI_COMM_WORLD, &other_side, MPI_ERRCODES_IGNORE);
}

int greet(const std::string& /*nothing*/) {
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(other_side, is_high, &all);
  const int rank = rank_in(all);
  const int size = size_of(all);
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, all);
  const int before = (rank + size - 1) % size;
  std::vector<int> ring(1 << 19, rank);
  MPI_Sendrecv_replace(ring.data(), static_cast<int>(ring.size()), MPI_INT, (rank + 1) % size, 0,
                       before, 0, all, MPI_STATUS_IGNORE);
  MPI_Comm_free(&all);
  const bool is_right = sum == size * (size - 1) / 2 && std::ranges::count(ring, before) == 1 << 19;
  return is_right ? MPI_SUCCESS : MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

int go_last(const std::string& /*nothing*/) {
  is_high = 1;
  return MPI_SUCCESS;
}

int sign(const std::string& /*nothing*/) {
  const int own = getpid();
  return rank_in(MPI_COMM_WORLD) == 0 ? MPI_Send(&own, 1, MPI_INT, 0, 0, other_side) : MPI_SUCCESS;
}

int outlive(const std::function<void()>& before_parting) {
  int child = 0;
  MPI_Recv(&child, 1, MPI_INT, 0, 0, other_side, MPI_STATUS_IGNORE);
  before_parting();
  MPI_Comm_disconnect(&other_side);
  while (kill(child, 0) == 0) {
    usleep(1000);
  }
  return MPI_SUCCESS;
}

int respawn(const std::string& times) {
  for (int left = std::stoi(times); left > 0; --left) {
    spawn("1");
    outlive([] { greet(""); });
  }
  return MPI_SUCCESS;
}

int accept_after(const std::function<void()>& announce) {
  if (rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Open_port(hints, port.data());
    announce();
  }
  return MPI_Comm_accept(port.data(), hints, 0, MPI_COMM_WORLD, &other_side);
}

int accept_by_file(const std::string& file) {
  return accept_after([&] {
    std::ofstream{file + ".part"} << port.data() << '\n';
    std::filesystem::rename(file + ".part", file);
  });
}

int serve(const std::string& service) {
  return accept_after([&] {
    MPI_Publish_name(service.c_str(), MPI_INFO_NULL, port.data());
    say("published");
  });
}

int connect_by_file(const std::string& file) {
  while (!std::filesystem::exists(file)) {
    usleep(1000);
  }
  std::ifstream{file}.read(port.data(), port.size() - 1);
  return MPI_Comm_connect(port.data(), hints, 0, MPI_COMM_WORLD, &other_side);
}

int visit(const std::string& service) {
  const int code = MPI_Lookup_name(service.c_str(), MPI_INFO_NULL, port.data());
  return code != MPI_SUCCESS ? code
                             : MPI_Comm_connect(port.data(), hints, 0, MPI_COMM_WORLD, &other_side);
}

int await(const std::string& service) {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  while (MPI_Lookup_name(service.c_str(), MPI_INFO_NULL, port.data()) != MPI_SUCCESS) {
    usleep(1000);
  }
  return visit(service);
}

int describe(const std::string& /*nothing*/) {
  int* app_number = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app_number, &found);
  int others = 0;
  if (other_side != MPI_COMM_NULL) {
    MPI_Comm_remote_size(other_side, &others);
  }
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  std::array<char, MPI_MAX_PROCESSOR_NAME> host{};
  gethostname(host.data(), host.size());
  std::printf("rank=%d size=%d others=%d appnum=%d errors=%s host=%s folder=%s pid=%d\n",
              rank_in(MPI_COMM_WORLD), size_of(MPI_COMM_WORLD), others, *app_number,
              handler == MPI_ERRORS_RETURN ? "return" : "fatal", host.data(),
              std::filesystem::current_path().c_str(), getpid());
  std::fflush(stdout);
  return MPI_SUCCESS;
}

int print_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return say(name + "=" + (value == nullptr ? "(unset)" : value));
}

std::string status_of(const std::string& process, const std::string& field) {
  std::ifstream status{"/proc/" + process + "/status"};
  std::string word;
  while (status >> word && word != field) {
  }
  status >> word;
  return word;
}

int print_mappings(const std::string& /*nothing*/) {
  std::ifstream maps{"/proc/self/maps"};
  int count = 0;
  for (std::string line; getline(maps, line);) {
    count += line.find(" rw-s ") != std::string::npos ? 1 : 0;
  }
  return say(std::to_string(count));
}

// The server is the first child of this rank's parent.
int print_server_memory(const std::string& /*nothing*/) {
  const std::string launcher = std::to_string(getppid());
  std::string server;
  std::ifstream{"/proc/" + launcher + "/task/" + launcher + "/children"} >> server;
  return status_of(server, "Name:") == "weft-pmix" ? say(status_of(server, "RssAnon:"))
                                                   : MPI_ERR_OTHER;
}

int return_errors(const std::string& /*nothing*/) {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  return MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

int wait_in_vain(const std::string& /*nothing*/) {
  return MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, other_side, MPI_STATUS_IGNORE);
}

int choose_program(const std::string& file) {
  program = file;
  return MPI_SUCCESS;
}

int perform(const std::string& word) {
  static const std::map<std::string, Step> steps{
      {"hint", add_hint},
      {"spawn", spawn},
      {"spawn-pair", spawn_pair},
      {"program", choose_program},
      {"respawn", respawn},
      {"sign", sign},
      {"accept", accept_by_file},
      {"connect", connect_by_file},
      {"serve", serve},
      {"visit", visit},
      {"await", await},
      {"join", [](const auto& number) { return MPI_Comm_join(std::stoi(number), &other_side); }},
      {"greet", greet},
      {"high", go_last},
      {"disconnect", [](const auto&) { return MPI_Comm_disconnect(&other_side); }},
      {"free", [](const auto&) { return MPI_Comm_free(&other_side); }},
      {"wait", wait_in_vain},
      {"describe", describe},
      {"shared-memory", [](const auto&) { return say(status_of("self", "RssShmem:")); }},
      {"mappings", print_mappings},
      {"server-memory", print_server_memory},
      {"outlive", [](const auto&) { return outlive([] {}); }},
      {"say", say},
      {"print", print_variable},
      {"user", [](const auto& id) { return setuid(std::stoi(id)) == 0 ? 0 : MPI_ERR_ACCESS; }},
      {"abort", [](const auto& code) { return MPI_Abort(MPI_COMM_WORLD, std::stoi(code)); }},
      {"crash", [](const auto&) { return std::raise(SIGKILL); }},
      {"return-errors", return_errors},
  };
  const std::size_t end = std::min(word.find_first_of(":="), word.size());
  return steps.at(word.substr(0, end))(word.substr(std::min(end + 1, word.size())));
}

std::string name_of_class(int code) {
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  const std::map<int, std::string> names{
      {MPI_ERR_SPAWN, "spawn"}, {MPI_ERR_PORT, "port"}, {MPI_ERR_NAME, "name"}};
  return names.contains(error_class) ? names.at(error_class) : std::to_string(error_class);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other_side);
  MPI_Info_create(&hints);
  program = argv[0];
  char** const end = std::find(argv + 1, argv + argc, std::string{"--"});
  steps_of_children = end == argv + argc ? MPI_ARGV_NULL : end + 1;
  for (char** word = argv + 1; word != end; ++word) {
    if (const int code = perform(*word); code != MPI_SUCCESS) {
      say("error=" + name_of_class(code));
      break;
    }
  }
  MPI_Info_free(&hints);
  MPI_Finalize();
}
