package signin

import (
	"crypto/rand"
	"maps"
	"math/big"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"
)

// A user code is two groups of four consonants, as RFC 8628 suggests: 34 bits
// that spell no word and hold no look-alikes.
const (
	codeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	codeGroup   = 4
)

func newUserCode() string {
	code := make([]byte, 2*codeGroup)
	for i := range code {
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(codeLetters)))) // never fails
		code[i] = codeLetters[n.Int64()]
	}
	return normalUserCode(string(code))
}

// normalUserCode returns a code as it is shown, however it was typed.
func normalUserCode(typed string) string {
	code := strings.Map(func(r rune) rune {
		if r < 'A' || r > 'Z' {
			return -1
		}
		return r
	}, strings.ToUpper(typed))
	if len(code) != 2*codeGroup {
		return ""
	}
	return code[:codeGroup] + "-" + code[codeGroup:]
}

const (
	codesSubject = "signin"
	// Anyone may ask for a code, so these bound what that costs the cluster. Past
	// them a code cannot be typed, though its link still works.
	maxWaiting          = 20_000
	announcementsPerSec = 500
)

// userCodes holds the devices that wait, so that a code can be typed at any node.
// They are broadcast at each poll and never stored, so a node that missed one, or
// has restarted, soon has it.
type userCodes struct {
	cluster Cluster
	pace    *rate.Limiter

	mu     sync.Mutex
	byCode map[string]waiting
}

// waiting is what nodes tell one another of a device.
type waiting struct {
	Device device `json:"device"`
	// Denied is why its person was refused, if they were.
	Denied string `json:"denied,omitempty"`
}

func newUserCodes(cluster Cluster) *userCodes {
	u := &userCodes{cluster: cluster, pace: rate.NewLimiter(announcementsPerSec, announcementsPerSec), byCode: map[string]waiting{}}
	cluster.Subscribe(codesSubject, func(data []byte) {
		var w waiting
		if json.Unmarshal(data, &w) == nil {
			u.note(w)
		}
	})
	return u
}

// announce notes a device here, and tells the other nodes.
func (u *userCodes) announce(w waiting) {
	u.note(w)
	if data, err := json.Marshal(w, jsontext.AllowInvalidUTF8(true)); err == nil && u.pace.Allow() {
		u.cluster.Publish(codesSubject, data)
	}
}

// note leaves a code with the device that had it first, and a denial in place.
func (u *userCodes) note(w waiting) {
	u.mu.Lock()
	defer u.mu.Unlock()
	known, ok := u.byCode[w.Device.UserCode]
	isNew := !ok && len(u.byCode) < maxWaiting
	isDenial := known.Device == w.Device && w.Denied != ""
	if isNew || isDenial {
		u.byCode[w.Device.UserCode] = w
	}
}

func (u *userCodes) find(code string) (device, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	w, ok := u.byCode[code]
	return w.Device, ok && !w.Device.Expires.Passed(time.Now())
}

func (u *userCodes) denial(d device) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if w := u.byCode[d.UserCode]; w.Device == d {
		return w.Denied
	}
	return ""
}

func (u *userCodes) forgetExpired(now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byCode, func(_ string, w waiting) bool { return w.Device.Expires.Passed(now) })
}
