// Random views, forms and hints, against a model that lists the place of every element.
//
// Ranks' views may overlap each other and themselves, and need not ascend. That is harmless here,
// because what is written to a place depends only on the place.
#include <cstdint>
#include <cstring>

#include "datatype/random_type.hpp"
#include "files.hpp"

namespace weft::test {
namespace {

// A file is a row of cells, each of which holds one element.
constexpr int most_cells = 12'000;

struct Encoding {
  MPI_Datatype type;
  const char* representation;
  int memory_bytes;
  int cell_bytes;

  // Below 2^31, and cut to its low bytes where an element is shorter.
  static std::uint64_t value(int cell, int seed) {
    return (static_cast<std::uint64_t>(cell) * 2654435761U + seed) >> 1 & 0x7fffffff;
  }

  void put_in_file(std::vector<std::byte>& file, int cell, int seed) const {
    const std::uint64_t number = value(cell, seed);
    std::byte* const place = &file[static_cast<std::size_t>(cell) * cell_bytes];
    std::memcpy(place, &number, cell_bytes);
    if (cell_bytes != memory_bytes) {
      std::reverse(place, place + cell_bytes);
    }
  }
};

// Displacements and bounds count cells.
struct Tile {
  int extent() const { return upper - lower; }

  MPI_Datatype type = MPI_DATATYPE_NULL;
  std::vector<int> cells;
  int lower = 0;
  int upper = 0;
};

class TileMaker {
 public:
  TileMaker(Random& random, const Encoding& encoding) : random_{random}, encoding_{encoding} {}

  Tile make(int depth) {
    Tile old{.cells = {0}, .upper = 1};
    if (depth == 0) {
      MPI_Type_dup(encoding_.type, &old.type);
      return old;
    }
    old = make(depth - 1);
    constexpr std::array ways{&TileMaker::strided,  &TileMaker::listed, &TileMaker::listed,
                              &TileMaker::subarray, &TileMaker::cyclic, &TileMaker::resized};
    Tile tile = (this->*random_.one_of(ways))(old);
    MPI_Type_free(&old.type);
    return tile;
  }

 private:
  int pick(int least, int most) { return static_cast<int>(random_.between(least, most)); }
  MPI_Aint in_bytes(int cells) const { return MPI_Aint{cells} * encoding_.cell_bytes; }

  static void add_block(Tile& tile, const Tile& old, int start, int length) {
    for (int copy = 0; copy < length; ++copy) {
      const int origin = start + copy * old.extent();
      tile.lower =
          tile.cells.empty() ? origin + old.lower : std::min(tile.lower, origin + old.lower);
      tile.upper = std::max(tile.upper, origin + old.upper);
      for (const int cell : old.cells) {
        tile.cells.push_back(origin + cell);
      }
    }
  }

  Tile strided(const Tile& old) {
    const int count = pick(1, 6);
    const int length = pick(1, 4);
    const int stride = length + pick(0, 3);
    Tile tile;
    for (int block = 0; block < count; ++block) {
      add_block(tile, old, block * stride * old.extent(), length);
    }
    if (pick(0, 1) == 0) {
      MPI_Type_vector(count, length, stride, old.type, &tile.type);
    } else {
      MPI_Type_create_hvector_c(count, length, in_bytes(stride * old.extent()), old.type,
                                &tile.type);
    }
    return tile;
  }

  Tile listed(const Tile& old) {
    const int count = pick(1, 5);
    const bool ascending = pick(0, 9) != 0;
    std::vector<int> lengths;
    std::vector<int> starts;
    std::vector<MPI_Aint> addresses;
    Tile tile;
    for (int next = 0; std::ssize(starts) < count; next = starts.back() + lengths.back()) {
      starts.push_back(ascending ? next + pick(0, 2) : pick(0, 9));
      lengths.push_back(pick(1, 3));
      addresses.push_back(in_bytes(starts.back() * old.extent()));
      add_block(tile, old, starts.back() * old.extent(), lengths.back());
    }
    const std::vector<MPI_Datatype> types(count, old.type);
    if (const int way = pick(0, 2); way == 0) {
      MPI_Type_indexed(count, lengths.data(), starts.data(), old.type, &tile.type);
    } else if (way == 1) {
      MPI_Type_create_hindexed(count, lengths.data(), addresses.data(), old.type, &tile.type);
    } else {
      MPI_Type_create_struct(count, lengths.data(), addresses.data(), types.data(), &tile.type);
    }
    return tile;
  }

  Tile subarray(const Tile& old) {
    const std::array part{pick(1, 3), pick(1, 4)};
    const std::array start{pick(0, 1), pick(0, 2)};
    const std::array whole{part[0] + start[0], part[1] + start[1] + pick(0, 2)};
    Tile tile;
    for (int row = start[0]; row < whole[0]; ++row) {
      add_block(tile, old, (row * whole[1] + start[1]) * old.extent(), part[1]);
    }
    MPI_Type_create_subarray(2, whole.data(), part.data(), start.data(), MPI_ORDER_C, old.type,
                             &tile.type);
    return {tile.type, tile.cells, 0, whole[0] * whole[1] * old.extent()};
  }

  Tile cyclic(const Tile& old) {
    const int processes = pick(1, 3);
    const int own = pick(0, processes - 1);
    const int block = pick(1, 2);
    const int length = processes * block + pick(0, 7);
    const int distribution = MPI_DISTRIBUTE_CYCLIC;
    Tile tile;
    for (int index = 0; index < length; ++index) {
      add_block(tile, old, index * old.extent(), index / block % processes == own ? 1 : 0);
    }
    MPI_Type_create_darray(processes, own, 1, &length, &distribution, &block, &processes,
                           MPI_ORDER_C, old.type, &tile.type);
    return {tile.type, tile.cells, 0, length * old.extent()};
  }

  Tile resized(const Tile& old) {
    Tile tile{.cells = old.cells, .upper = std::max(1, old.upper + pick(-1, 5))};
    MPI_Type_create_resized(old.type, 0, in_bytes(tile.upper), &tile.type);
    return tile;
  }

  Random& random_;
  const Encoding& encoding_;
};

// One rank's access: the cells that it visits, and a buffer with or without gaps.
struct Visit {
  Visit(MPI_File file, Random& random, const Encoding& given) : encoding{given} {
    Tile tile = TileMaker{random, encoding}.make(static_cast<int>(random.between(0, 3)));
    const auto start = static_cast<int>(random.between(0, 1500));
    MPI_Type_commit(&tile.type);
    REQUIRE(MPI_File_set_view(file, MPI_Offset{start} * encoding.cell_bytes, encoding.type,
                              tile.type, encoding.representation, MPI_INFO_NULL) == MPI_SUCCESS);
    MPI_Type_free(&tile.type);

    offset = random.between(0, 100);
    const std::int64_t end = offset + random.one_of(std::array{0, 3, 50, 700, 4000, 4000});
    for (std::int64_t index = offset; index < end; ++index) {
      const auto [tiles, within] = std::div(index, std::ssize(tile.cells));
      const std::int64_t cell = start + tiles * tile.extent() + tile.cells[within];
      if (cell >= most_cells) {
        break;
      }
      cells.push_back(static_cast<int>(cell));
    }
    spacing = random.between(1, 2) * encoding.memory_bytes;
    MPI_Type_create_resized(encoding.type, 0, spacing, &element);
    MPI_Type_commit(&element);
  }

  // The buffer once the first `count` elements have their values.
  std::vector<std::byte> buffer_with(std::size_t count, int seed) const {
    std::vector<std::byte> buffer(cells.size() * spacing, Memory::blank);
    for (std::size_t index = 0; index < count; ++index) {
      const std::uint64_t number = Encoding::value(cells[index], seed);
      std::memcpy(&buffer[index * spacing], &number, encoding.memory_bytes);
    }
    return buffer;
  }

  const Encoding& encoding;
  MPI_Offset offset = 0;
  std::vector<int> cells;
  MPI_Aint spacing = 0;
  MPI_Datatype element = MPI_DATATYPE_NULL;
};

// MPI's functions for reading or for writing. `Data` is void or const void.
template <class Data>
struct AccessFunctions {
  static constexpr int forms = 6;

  // Returns how many elements were moved.
  int call(int form, MPI_File file, const Visit& visit, Data* data) const {
    const int count = static_cast<int>(visit.cells.size());
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_File_seek(file, visit.offset, MPI_SEEK_SET);
    if (form == 0) {
      CHECK(at(file, visit.offset, data, count, visit.element, &status) == MPI_SUCCESS);
    } else if (form == 1) {
      begin_all(file, data, count, visit.element);
      CHECK(end_all(file, data, &status) == MPI_SUCCESS);
    } else if (form == 2 || form == 3) {
      (form == 2 ? start : start_all)(file, data, count, visit.element, &request);
      CHECK(MPI_Wait(&request, &status) == MPI_SUCCESS);
    } else {
      CHECK(at_all(file, visit.offset, data, count, visit.element, &status) == MPI_SUCCESS);
    }
    return elements_in(status, visit.element);
  }

  int (*at)(MPI_File, MPI_Offset, Data*, int, MPI_Datatype, MPI_Status*);
  decltype(at) at_all;
  int (*start)(MPI_File, Data*, int, MPI_Datatype, MPI_Request*);
  decltype(start) start_all;
  int (*begin_all)(MPI_File, Data*, int, MPI_Datatype);
  int (*end_all)(MPI_File, Data*, MPI_Status*);
};

constexpr AccessFunctions<void> reading{MPI_File_read_at,        MPI_File_read_at_all,
                                        MPI_File_iread,          MPI_File_iread_all,
                                        MPI_File_read_all_begin, MPI_File_read_all_end};
constexpr AccessFunctions<const void> writing{MPI_File_write_at,        MPI_File_write_at_all,
                                              MPI_File_iwrite,          MPI_File_iwrite_all,
                                              MPI_File_write_all_begin, MPI_File_write_all_end};

// The file as it is after every rank has written its cells.
std::vector<std::byte> with_writes(std::vector<std::byte> file, const Visit& visit, int seed) {
  std::vector<std::uint8_t> written(most_cells);
  for (const int cell : visit.cells) {
    written[cell] = 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, written.data(), most_cells, MPI_UINT8_T, MPI_MAX, MPI_COMM_WORLD);
  const std::size_t cells = written.rend() - std::find(written.rbegin(), written.rend(), 1);
  file.resize(std::max(file.size(), cells * visit.encoding.cell_bytes));
  for (int cell = 0; cell < most_cells; ++cell) {
    if (written[cell] != 0) {
      visit.encoding.put_in_file(file, cell, seed);
    }
  }
  return file;
}

void check_random_access(int seed) {
  const std::array<Encoding, 3> encodings{
      {{MPI_UINT8_T, "native", 1, 1}, {MPI_LONG, "native", 8, 8}, {MPI_LONG, "external32", 8, 4}}};
  Random common(seed);
  Random own(1000 * seed + rank() + 1);
  const Encoding encoding = common.one_of(encodings);
  const TestFile file{MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                      {{"cb_buffer_size", common.one_of(std::array{"4096", "5001", "1M"})},
                       {"cb_nodes", std::to_string(common.between(1, size()))}}};
  MPI_File_set_atomicity(file, common.between(0, 9) == 0 ? 1 : 0);
  const auto old_cells = static_cast<int>(common.between(0, most_cells));
  std::vector<std::byte> old(static_cast<std::size_t>(old_cells) * encoding.cell_bytes);
  for (int cell = 0; cell < old_cells; ++cell) {
    encoding.put_in_file(old, cell, seed);
  }
  file.replace_contents(old);
  Visit visit{file, own, encoding};
  const auto any_form = [&] { return static_cast<int>(common.between(0, reading.forms - 1)); };

  const auto is_missing = [&](int cell) { return cell >= old_cells; };
  const std::ptrdiff_t present =
      std::ranges::find_if(visit.cells, is_missing) - visit.cells.begin();
  std::vector<std::byte> buffer = visit.buffer_with(0, seed);
  CHECK(reading.call(any_form(), file, visit, buffer.data()) == present);
  CHECK(mismatch(buffer, visit.buffer_with(present, seed)) == "");
  barrier();

  const int new_seed = seed + 0x1234567;
  buffer = visit.buffer_with(visit.cells.size(), new_seed);
  CHECK(writing.call(any_form(), file, visit, buffer.data()) == std::ssize(visit.cells));
  const std::vector<std::byte> expected = with_writes(old, visit, new_seed);
  CHECK(mismatch(file.contents(), expected) == "");
  MPI_Type_free(&visit.element);
}

TEST_CASE("random views read and write what a list of their elements says") {
  for (int seed = 1; seed <= 150; ++seed) {
    INFO("seed " << seed);
    check_random_access(seed);
  }
}

}  // namespace
}  // namespace weft::test
