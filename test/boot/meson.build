job_member = executable('member', 'member.cpp', dependencies: boot_dep,
                        override_options: test_options)
