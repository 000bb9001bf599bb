package embedded

// Directory is the full path of the directory that holds [File].
func (s *Store) Directory() string { return s.options.Directory }
