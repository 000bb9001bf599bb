package eventloop

type Request = request

var LaneOf = laneOf

// Turns returns how many turns are scanned for a request.
func Turns(r Request) int {
	s := scans.Get().(*scan)
	defer s.release()
	s.request = r
	s.run()
	return len(s.turns)
}
