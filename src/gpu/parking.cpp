#include "gpu/parking.hpp"

#include <utility>
#include <vector>

namespace weft::gpu {
namespace {

int parkings = 0;
int prospects = 0;

// Never destroyed, because a program may end MPI in an exit handler.
std::vector<std::function<void()>>& held_back() {
  static auto& releases = *new std::vector<std::function<void()>>;
  return releases;
}

}  // namespace

Parking::Prospect::Prospect() {
  ++prospects;
}

Parking::Prospect::~Prospect() {
  --prospects;
}

Parking::Parking() {
  ++parkings;
}

Parking::~Parking() {
  if (--parkings == 0) {
    for (const std::function<void()>& release : std::exchange(held_back(), {})) {
      release();
    }
  }
}

bool Parking::anywhere() {
  return parkings != 0;
}

bool Parking::now_or_in_prospect() {
  return anywhere() || prospects != 0;
}

void Parking::when_over(std::function<void()> release) {
  if (anywhere()) {
    held_back().push_back(std::move(release));
  } else {
    release();
  }
}

}  // namespace weft::gpu
