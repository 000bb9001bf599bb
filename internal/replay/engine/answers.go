package engine

import (
	"math/rand/v2"

	"github.com/underspan/underspan/internal/replay/recording"
)

// maxRandom is the most random bytes that the kernel gives in one call.
const maxRandom = 1<<25 - 1

type questionKey struct {
	asker    int
	question string
}

type answers struct {
	queues map[questionKey][]*recording.Answer
	// all has every answer to a question, whoever asked. given has the latest answer that each
	// asker got.
	all      map[string][]*recording.Answer
	given    map[questionKey]*recording.Answer
	used     map[*recording.Answer]bool
	fallback *rand.ChaCha8
}

func newAnswers(recorded []*recording.Answer) answers {
	a := answers{
		queues: map[questionKey][]*recording.Answer{}, all: map[string][]*recording.Answer{},
		given: map[questionKey]*recording.Answer{}, used: map[*recording.Answer]bool{}, fallback: rand.NewChaCha8([32]byte{}),
	}
	for _, answer := range recorded {
		key := questionKey{answer.Asker, answer.Question}
		a.queues[key], a.all[key.question] = append(a.queues[key], answer), append(a.all[key.question], answer)
	}
	return a
}

// take returns the asker's next recorded answer, or nil. With again, an asker that has run out gets
// its latest answer once more, or else the first answer that anyone got.
func (a *answers) take(asker int, question string, again bool) *recording.Answer {
	key := questionKey{asker, question}
	for len(a.queues[key]) > 0 {
		answer := a.queues[key][0]
		a.queues[key] = a.queues[key][1:]
		if !a.used[answer] {
			a.given[key], a.used[answer] = answer, true
			return answer
		}
	}
	if all := a.all[question]; again && a.given[key] == nil && len(all) > 0 {
		return all[0]
	} else if again {
		return a.given[key]
	}
	return nil
}

// answer answers a call from the recording, and says whether the recording had an answer.
// again is as for [answers.take].
func (e *engine) answer(c *call, again bool) bool {
	a := e.answers.take(e.processes[c.Task.Process], c.Question(c.resource), again)
	if a != nil {
		if a.Result >= 0 {
			c.SetOutput(a.Data)
		}
		c.thread.Answer(a.Result)
	}
	return a != nil
}

// randomBytes gives an actor the bytes that it drew when it was recorded. After those come the
// bytes of its process's other threads, since a pool may have moved the job, and last bytes from a
// fixed seed, since any bytes are a true answer.
func (e *engine) randomBytes(t *thread, question string, n int) (data []byte) {
	a := e.answers.take(e.actor(t), question, false)
	for all := e.answers.all; a == nil && len(all[question]) > 0; all[question] = all[question][1:] {
		if other := all[question][0]; !e.answers.used[other] && e.processOf[other.Asker] == e.processes[t.Process] {
			a, e.answers.used[other] = other, true
		}
	}
	for a != nil {
		data = append(data, a.Data...)
		if int64(len(data)) >= a.Result {
			return data[:min(len(data), n)]
		}
		a = e.answers.take(a.Asker, question, false)
	}
	data = make([]byte, n)
	_, _ = e.answers.fallback.Read(data)
	return data
}
