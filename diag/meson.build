subdir('profile')
subdir('mpit')
subdir('hang')
