package signin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
)

const (
	deviceCodeLifetime = 10 * time.Minute
	pollSeconds        = 1
)

// A device is one that waits to be signed in, by the flow of RFC 8628.
type device struct {
	ID       string       `json:"id"`
	UserCode string       `json:"code"`
	Expires  catalog.Time `json:"expires"`
}

func (d device) approval() catalog.Ref { return catalog.ApprovalRef(d.ID, d.Expires) }

// A DeviceAuthorization tells a device where to send its person.
type DeviceAuthorization struct {
	DeviceCode string `json:"device_code"`
	UserCode   string `json:"user_code"`
	URL        string `json:"verification_uri"`
	// CompleteURL has the user code in it.
	CompleteURL string `json:"verification_uri_complete"`
	ExpiresIn   int    `json:"expires_in"`
	Interval    int    `json:"interval"`
}

func (s *Server) authorizeDevice(w http.ResponseWriter, _ *http.Request) error {
	sso, err := s.sso()
	if err != nil {
		return err
	}
	d := device{ID: newID(), UserCode: newUserCode(), Expires: after(deviceCodeLifetime)}
	s.codes.announce(waiting{Device: d})
	// With its ticket a link works on any node at once, even while others behind
	// the same proxy have used up their guesses.
	link := url.Values{"user_code": {d.UserCode}, "via": {s.tickets.Seal(d, d.Expires)}}
	return httpjson.Write(w, http.StatusOK, DeviceAuthorization{
		DeviceCode: s.deviceCodes.Seal(d, d.Expires), UserCode: d.UserCode,
		URL: urlOf(sso, devicePath), CompleteURL: urlOf(sso, devicePath) + "?" + link.Encode(),
		ExpiresIn: int(deviceCodeLifetime.Seconds()), Interval: pollSeconds,
	})
}

// askForCode has the person type or confirm a user code. A link alone signs
// nothing in, or anyone could send one for a device of their own.
func (s *Server) askForCode(w http.ResponseWriter, r *http.Request, sso *catalog.SSO) error {
	form := &codeForm{}
	if r.FormValue("user_code") != "" {
		d, err := s.deviceOf(w, r)
		if err != nil {
			return err
		}
		form = &codeForm{Code: d.UserCode, Ticket: s.tickets.Seal(d, d.Expires)}
	}
	return render(w, http.StatusOK, sso, view{Title: "Sign in a device", Form: form})
}

func (s *Server) confirmCode(w http.ResponseWriter, r *http.Request, sso *catalog.SSO) error {
	origins := http.NewCrossOriginProtection()
	own, _ := url.Parse(sso.URL) // the catalog has checked it
	if origins.AddTrustedOrigin(own.Scheme+"://"+own.Host) != nil || origins.Check(r) != nil {
		return refuse(http.StatusForbidden, accessDenied, "another site sent this code; enter your own at %s", urlOf(sso, devicePath))
	}
	d, err := s.deviceOf(w, r)
	if err != nil {
		return err
	}
	return s.sendToIssuer(w, r, sso, attempt{Device: &d})
}

var errCodeUsed = errors.New("this code has been used; run `spillway login` again for a new one")

// deviceOf returns the device whose user code a form or a link has.
func (s *Server) deviceOf(w http.ResponseWriter, r *http.Request) (device, error) {
	code := normalUserCode(r.FormValue("user_code"))
	d, _, err := s.tickets.Open(r.FormValue("via"))
	if err != nil || d.UserCode != code {
		found, wait := s.guesses.Try(r.RemoteAddr, code, time.Now(), func(code string) (ok bool) {
			d, ok = s.codes.find(code)
			return ok
		})
		if wait > 0 {
			return d, tooManyGuesses(w, wait)
		}
		if !found {
			return d, refuse(http.StatusBadRequest, invalidRequest, "no device has this code, or it has expired; check it, or run `spillway login` again")
		}
	}
	if _, used := s.cluster.Catalog().Approval(d.approval()); used {
		return d, refuse(http.StatusBadRequest, invalidRequest, "%v", errCodeUsed)
	}
	return d, nil
}

func tooManyGuesses(w http.ResponseWriter, wait time.Duration) error {
	seconds := int((wait + time.Second - 1) / time.Second)
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	return refuse(http.StatusTooManyRequests, SlowDown, "too many wrong codes have come from this address; try again in %d s", seconds)
}

// signInDevice lets a device fetch a person's login, and returns the person's name.
func (s *Server) signInDevice(r *http.Request, sso *catalog.SSO, a attempt) (string, error) {
	who, refreshToken, err := s.exchange(r, sso, a)
	if err != nil {
		return "", err
	}
	d := *a.Device
	grant, err := s.enrol(r.Context(), r, who, func(draft *edit.Draft, grant auth.Grant) error {
		if _, used := draft.Read(d.approval()); used {
			return refuse(http.StatusBadRequest, invalidRequest, "%v", errCodeUsed)
		}
		if d.Expires.Passed(time.Now()) {
			return refuse(http.StatusBadRequest, invalidRequest, "this code has expired; run `spillway login` again")
		}
		grant.Login = d.ID
		grant.Issued = after(0)
		sealed := s.logins.Seal(login{Grant: grant, RefreshToken: refreshToken}, after(loginLifetime))
		draft.Put(catalog.Approval{Login: catalog.NewSecret(sealed)}.Entry(d.approval()))
		return nil
	})
	return grant.Client, err
}

// redeem answers a device that asks whether it has been signed in.
func (s *Server) redeem(w http.ResponseWriter, r *http.Request) (Tokens, error) {
	code := r.PostFormValue("device_code")
	d, _, err := s.deviceCodes.Open(code)
	if errors.Is(err, auth.ErrExpired) {
		return Tokens{}, refuse(http.StatusBadRequest, "expired_token", "nobody signed in before the code expired; run `spillway login` again")
	}
	if err != nil {
		if _, wait := s.guesses.Try(r.RemoteAddr, code, time.Now(), func(string) bool { return false }); wait > 0 {
			return Tokens{}, tooManyGuesses(w, wait)
		}
		return Tokens{}, refuse(http.StatusBadRequest, InvalidGrant, "this gateway did not give out this device_code")
	}
	if _, approved := s.cluster.Catalog().Approval(d.approval()); !approved {
		if reason := s.codes.denial(d); reason != "" {
			return Tokens{}, refuse(http.StatusBadRequest, accessDenied, "%s", reason)
		}
		s.codes.announce(waiting{Device: d}) // for a node that has not heard of it
		return Tokens{}, refuse(http.StatusBadRequest, Pending, "nobody has signed in with this code yet")
	}

	var approval catalog.Approval
	err = s.tidy(r.Context(), func(draft *edit.Draft) error {
		approval, _ = draft.Approval(d.approval())
		if approval.Login.IsZero() {
			return refuse(http.StatusBadRequest, InvalidGrant, "%v", errCodeUsed)
		}
		draft.Put(catalog.Approval{}.Entry(d.approval()))
		return nil
	})
	if err != nil {
		return Tokens{}, err
	}
	l, expires, err := s.logins.Open(approval.Login.Reveal())
	if err == nil {
		_, err = s.auth.Check(r.Context(), l.Grant)
	}
	if err != nil {
		return Tokens{}, refuse(http.StatusBadRequest, accessDenied, "%v", err)
	}
	return s.tokensFor(l, expires), nil
}

// forgetApprovals removes the approvals whose codes have expired on every node,
// even one whose clock is behind. What fails is tried again at the next call.
func (s *Server) forgetApprovals(ctx context.Context, now time.Time) {
	safe := now.Add(-5 * time.Minute)
	if len(s.cluster.Catalog().ApprovalsExpiredBy(safe)) == 0 {
		return
	}
	_ = s.tidy(ctx, func(d *edit.Draft) error {
		for _, ref := range d.ApprovalsExpiredBy(safe) {
			d.Remove(ref)
		}
		return nil
	})
}
