# libbacktrace comes with g++, and gives call stacks their functions, files and lines.
libbacktrace = cpp.find_library('backtrace', has_headers: 'backtrace.h', required: false)

hang_needs = [base_dep, libbacktrace, cpp.find_library('dl', required: false)]
hang_dep = declare_dependency(
  link_with: static_library(
    'hang',
    files('snapshot_collector.cpp', 'hang_classifier.cpp', 'collective_counters.cpp', 'wait_tracker.cpp', 'deadlock_detector.cpp', 'report.cpp',
          'report_signal_handler.cpp', 'stack.cpp', 'watchdog.cpp'),
    cpp_args: libbacktrace.found() ? '-DWEFT_HAS_LIBBACKTRACE' : [],
    dependencies: hang_needs),
  dependencies: hang_needs)
