package ptracer

import (
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Call is a syscall that a task has entered.
type Call struct {
	*Row
	Task *Task
	Args [6]uint64
	// Resumed is set if the kernel is restarting the call after a signal.
	Resumed bool

	number, pc uint64
}

// Arg returns an argument, or zero for none.
func (c *Call) Arg(arg Arg) uint64 {
	if arg == 0 {
		return 0
	}
	return c.Args[arg-1]
}

// Int returns an argument that is a C int.
func (c *Call) Int(arg Arg) int { return int(int32(c.Arg(arg))) }

// Same says whether a call repeats another: the same syscall, from the same instruction, with the
// same arguments.
func (c *Call) Same(other *Call) bool {
	return c.Row == other.Row && c.pc == other.pc && c.Args == other.Args
}

// Target is the absolute path that the call names, or else its descriptor's link.
func (c *Call) Target() (target string, named bool) { return c.resolve(c.FD, c.Path) }

// Target2 is the new name in a rename or link.
func (c *Call) Target2() string {
	target, _ := c.resolve(c.FD2, c.Path2)
	return target
}

func (c *Call) resolve(fd, path Arg) (target string, named bool) {
	name, dir := c.Task.Text(c.Arg(path)), unix.AT_FDCWD
	if fd != 0 {
		dir = c.Int(fd)
	}
	switch {
	case strings.HasPrefix(name, "/"):
		return name, true
	case name != "":
		return strings.TrimSuffix(c.Task.Link(dir), "/") + "/" + name, true
	case fd != 0:
		return c.Task.Link(dir), false
	}
	return "", false
}

// OpenFlags returns the flags of a call of the kind Open.
func (c *Call) OpenFlags() int {
	switch c.Name {
	case "creat":
		return unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC
	case "openat2":
		return int(c.Task.Word(c.Arg(3)))
	}
	return c.Int(c.Flags)
}

// Question names what a call asks about a resource, in the same words in every run.
func (c *Call) Question(resource string) string {
	question := c.Name
	for _, arg := range c.Asks {
		question += " " + strconv.Itoa(c.Int(arg))
	}
	if c.Kind == Ioctl && c.AsksOfInterface() {
		resource = c.Task.Text(c.Arg(c.Out))
		if c.Int(2) == unix.SIOCGIFNAME {
			resource = strconv.Itoa(c.Task.Int(c.Arg(c.Out) + unix.IFNAMSIZ))
		}
	}
	return question + " " + resource
}

// SeedQuestion names the random bytes that the kernel gives a new program.
const SeedQuestion = "AT_RANDOM"

// RandomQuestion names a request for random bytes, however it was made.
func RandomQuestion(n int) string { return "random " + strconv.Itoa(n) }

// AsksOfInterface says whether an ioctl reads a property of a network interface.
func (c *Call) AsksOfInterface() bool {
	switch c.Int(2) {
	case unix.SIOCGIFNAME, unix.SIOCGIFFLAGS, unix.SIOCGIFADDR, unix.SIOCGIFNETMASK, unix.SIOCGIFBRDADDR,
		unix.SIOCGIFMTU, unix.SIOCGIFHWADDR, unix.SIOCGIFINDEX:
		return true
	}
	return false
}

// AsksOfTerminal says whether an ioctl is one that only a terminal answers.
func (c *Call) AsksOfTerminal() bool {
	switch request := c.Int(2); request {
	case unix.TIOCINQ, 0x5421, 0x5450, 0x5451: // FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
		return false
	default:
		return request>>8&0xff == 'T'
	}
}

// Output returns what a call that has returned wrote to the program's memory.
func (c *Call) Output(result int64) []byte {
	size := c.Size
	switch {
	case result < 0:
		return nil
	case c.Address != 0:
		return c.Task.Read(c.Arg(c.Address), min(c.Task.Int(c.Arg(c.Address+1)), pageSize))
	case c.Kind == Ioctl && c.AsksOfInterface():
		size = 40
	case c.Kind == Ioctl:
		size = map[uint32]int{unix.TCGETS: 36, unix.TCGETS2: 44, unix.TIOCGWINSZ: 8, unix.TIOCGPGRP: 4, unix.TIOCGSID: 4}[uint32(c.Arg(2))]
	case size == 0:
		size = int(result)
	}
	return c.Task.Read(c.Arg(c.Out), size)
}

// SetOutput is the inverse of Output.
func (c *Call) SetOutput(data []byte) {
	if c.Address != 0 {
		c.SetAddress(data, c.Task.Int(c.Arg(c.Address+1)))
	} else if at := c.Arg(c.Out); at != 0 {
		c.Task.Write(at, data)
	}
}

// Forever is a timeout that never ends, and is still safe to add to.
const Forever = time.Duration(1 << 61)

// Duration reads a timespec or timeval. It fails for one that the kernel would refuse.
func (t *Task) Duration(address uint64, unit Unit) (time.Duration, bool) {
	words, scale := t.Words(address, 2), time.Nanosecond
	if unit == Timeval {
		scale = time.Microsecond
	}
	if int64(words[0]) < 0 || words[1] >= 1e9 {
		return 0, false
	}
	if words[0] >= uint64(2*Forever/time.Second) {
		return 2 * Forever, true
	}
	return time.Duration(words[0])*time.Second + time.Duration(words[1])*scale, true
}

// SetDuration writes a timespec or timeval, unless the address is zero. It fails if the memory
// cannot be written.
func (t *Task) SetDuration(address uint64, unit Unit, d time.Duration) bool {
	fraction := d % time.Second
	if unit == Timeval {
		fraction /= time.Microsecond
	}
	return address == 0 || t.SetWords(address, uint64(d/time.Second), uint64(fraction))
}

// TimeoutValue returns the call's timeout, if it has one.
func (c *Call) TimeoutValue() (time.Duration, bool) {
	if c.Unit == Millis {
		return time.Duration(c.Int(c.Timeout)) * time.Millisecond, c.Int(c.Timeout) >= 0
	}
	if c.Arg(c.Timeout) == 0 {
		return 0, false
	}
	return c.Task.Duration(c.Arg(c.Timeout), c.Unit)
}

// ClockID returns the clock that a call reads, and whether that clock tells the
// time, and not how much CPU was used.
func (c *Call) ClockID() (id int, ok bool) {
	if c.Name == "clock_gettime" {
		id = c.Int(1)
	}
	return id, TellsTime(id)
}

// TellsTime says whether a clock counts elapsed time, and not CPU time.
func TellsTime(id int) bool {
	return id == unix.CLOCK_REALTIME || id == unix.CLOCK_MONOTONIC || id == unix.CLOCK_TAI ||
		id >= unix.CLOCK_MONOTONIC_RAW && id <= unix.CLOCK_BOOTTIME_ALARM
}

// AnswerClock answers a call of the kind Clock with a reading in nanoseconds.
func (c *Call) AnswerClock(ns int64) {
	t, at, result := c.Task, c.Arg(c.Out), int64(0)
	var ok bool
	switch c.Name {
	case "time":
		result = ns / 1e9
		ok = at == 0 || t.SetWords(at, uint64(result))
	case "gettimeofday":
		ok = t.SetDuration(at, Timeval, time.Duration(ns)) && (c.Arg(2) == 0 || t.SetWords(c.Arg(2), 0))
	default:
		ok = at != 0 && t.SetDuration(at, Timespec, time.Duration(ns))
	}
	if !ok {
		result = Failure(unix.EFAULT)
	}
	t.Answer(result)
}

// Step returns the key by which a call on a resource is found again in another run, and whether the
// call is made however the threads interleave. A call that is not worth finding has the key zero.
func (c *Call) Step(resource string, outside bool) (key uint32, deterministic bool) {
	isGo := c.Task.Process.IsGo()
	switch c.Kind {
	case Clock:
		if id, ok := c.ClockID(); ok {
			return c.Task.clockKey(id, c.Task.frame()), false
		}
		return 0, false
	case Write, Sendfile:
		deterministic = outside
	case Connect, Listen, Exit, Exec, Shutdown:
		deterministic = true
	case Open, Change:
		deterministic = Classify(resource) == Ordinary
	case Clone:
		if isGo && !c.MakesThread() {
			return hash("fork"), true
		}
	case Futex:
		if op := c.Int(2) & FutexCommand; (op == FutexWait || op == FutexWaitBitset) && c.Arg(c.Timeout) != 0 && !isGo {
			return LockKey, false
		}
		return 0, false
	case Read, Stat, Accept, Poll, Select, Epoll, Sleep, Wait, Timer, Kill:
	default:
		return 0, false
	}
	if isGo && !deterministic {
		return 0, false
	}
	if c.Kind == Connect {
		resource = AddressName(c.Destination())
	}
	if !outside && !strings.HasPrefix(resource, "/") {
		resource, _, _ = strings.Cut(resource, "[") // the inode of a pipe differs from run to run
	}
	return hash(c.Name + filepath.Clean(resource)), deterministic
}

// LockKey is the key of every futex wait with a timeout. No other key is even.
const LockKey = 2

func hash(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) | 1 }

// MakesThread says whether a call of the kind Clone stays within its process.
func (c *Call) MakesThread() bool { return c.cloneFlags()&unix.CLONE_THREAD != 0 }

// Suspends says whether a call of the kind Clone waits for its child to exec.
func (c *Call) Suspends() bool {
	return c.Name == "vfork" || c.cloneFlags()&unix.CLONE_VFORK != 0
}

func (c *Call) cloneFlags() uint64 {
	switch c.Name {
	case "clone":
		return c.Arg(1)
	case "clone3":
		return c.Task.Word(c.Arg(1))
	}
	return 0
}
