package lane

// Turns returns the number that are gone through for a request.
func Turns(r Request) int {
	s := surveys.Get().(*survey)
	defer s.release()
	s.Request = r
	s.run()
	return len(s.turns)
}
