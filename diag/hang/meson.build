# libbacktrace comes with g++, and gives call stacks their functions, files and lines.
libbacktrace = cpp.find_library('backtrace', has_headers: 'backtrace.h', required: false)

hang_sources = files(
  'collective_counters.cpp', 'deadlock_detector.cpp', 'hang_classifier.cpp', 'report.cpp',
  'report_signal_handler.cpp', 'snapshot_collector.cpp', 'stack.cpp', 'wait_tracker.cpp',
  'watchdog.cpp',
)

hang_needs = [base_dep, libbacktrace, cpp.find_library('dl', required: false)]
hang_dep = declare_dependency(
  link_with: static_library(
    'hang', hang_sources,
    cpp_args: libbacktrace.found() ? '-DWEFT_HAS_LIBBACKTRACE' : [],
    dependencies: hang_needs),
  dependencies: hang_needs)
