package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/signin"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
)

// A Person is the user's login at one gateway. Its methods are safe for use by
// many goroutines and processes at once.
type Person struct {
	Store   Store
	Gateway Gateway
}

// SignIn runs the device flow, and keeps the login in place of any other at the
// gateway. It calls show with where the person is to go, and reports whether the
// login can be renewed.
func (p Person) SignIn(ctx context.Context, show func(signin.DeviceAuthorization)) (renews bool, err error) {
	device, err := post[signin.DeviceAuthorization](ctx, p.Gateway, signin.DeviceAuthorizationPath, nil)
	if err != nil {
		return false, err
	}
	show(device)
	reply, err := p.await(ctx, device)
	if err != nil {
		return false, err
	}
	unlock, err := p.Store.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return reply.RefreshToken != "", p.Store.change(func(records []record) []record {
		others := slices.DeleteFunc(records, p.owns)
		return slices.Insert(others, 0, record{p.Gateway.Nodes, newToken(reply), reply.RefreshToken})
	})
}

func (p Person) owns(r record) bool { return r.isFor(p.Gateway.Nodes) }

// await polls until the person has signed in, or cannot.
func (p Person) await(ctx context.Context, device signin.DeviceAuthorization) (signin.Tokens, error) {
	form := url.Values{"grant_type": {signin.DeviceCodeGrant}, "device_code": {device.DeviceCode}}
	deadline := time.Now().Add(time.Duration(device.ExpiresIn) * time.Second)
	for interval := time.Duration(max(1, device.Interval)) * time.Second; sleep.For(ctx, interval); {
		reply, err := post[signin.Tokens](ctx, p.Gateway, signin.TokenPath, form)
		switch code := codeOf(err); {
		case err == nil:
			return reply, nil
		case code == signin.SlowDown:
			interval += 5 * time.Second
		case code == signin.Pending:
		case code != signin.Unavailable || time.Now().After(deadline):
			return reply, err
		}
	}
	return signin.Tokens{}, errors.New("interrupted; you are not signed in")
}

// SignOut ends the login at the gateway, and forgets it. If the gateway cannot be
// told, the login is kept so that this can be tried again, unless force is set.
func (p Person) SignOut(ctx context.Context, force bool) error {
	unlock, err := p.Store.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r, err := p.Store.find(p.Gateway.Nodes)
	if err != nil {
		return err
	}
	if held := cmp.Or(r.RefreshToken, r.Token.Text); held != "" {
		if _, err := post[struct{}](ctx, p.Gateway, signin.RevokePath, url.Values{"token": {held}}); err != nil && !force {
			return fmt.Errorf("you are still signed in; try again, or use --force to forget the login on this machine alone: %w", err)
		}
	}
	return p.Store.change(func(records []record) []record { return slices.DeleteFunc(records, p.owns) })
}

// Token returns an access token other than refused, which may be "". It renews
// one that is past half its life, and never prompts. If it cannot for now, it
// returns the token in hand, with an error unless that still works.
func (p Person) Token(ctx context.Context, refused string) (string, error) {
	r, err := p.Store.find(p.Gateway.Nodes)
	if err != nil || r.Token.fresh(refused) {
		return r.Token.Text, err
	}
	patience := 2 * callTimeout
	if r.Token.works(refused) {
		patience = 50 * time.Millisecond // another command is seeing to it
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	unlock, err := p.Store.lock(waiting)
	if err == nil {
		defer unlock()
		// An interrupt must not lose a refresh token that the issuer has replaced.
		r, err = p.renew(context.WithoutCancel(ctx), refused)
	}
	if r.Token.works(refused) {
		return r.Token.Text, nil
	}
	return r.Token.Text, err
}

// renew returns the login as it stands after a renewal. The caller holds the lock.
func (p Person) renew(ctx context.Context, refused string) (record, error) {
	r, err := p.Store.find(p.Gateway.Nodes)
	if err != nil || r.Token.fresh(refused) {
		return r, err
	}
	if r.RefreshToken == "" {
		return r, errors.New("your sign-in has ended, and the issuer allows no renewal; sign in again with `spillway login`")
	}
	form := url.Values{"grant_type": {signin.RefreshGrant}, "refresh_token": {r.RefreshToken}}
	reply, err := obtain(ctx, p.Gateway, form, !r.Token.works(refused))
	r.RefreshToken = cmp.Or(reply.RefreshToken, form.Get("refresh_token"))
	switch {
	case err == nil:
		r.Token = newToken(reply)
	case codeOf(err) == signin.InvalidGrant:
		r.Token = token{}
	default:
		r.Token.RenewAt = time.Now().Add(retryAfter)
		err = fmt.Errorf("your token cannot be renewed just now: %w", err)
	}
	return r, errors.Join(err, p.Store.change(func(records []record) []record {
		if i := slices.IndexFunc(records, p.owns); i >= 0 {
			records[i] = r
		}
		return records
	}))
}
