// What most tests include, compiled once. Parsing it is two thirds of a test program's compilation.
#include <algorithm>
#include <array>
#include <chrono>
#include <coroutine>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "support/catch.hpp"
