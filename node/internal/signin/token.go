package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
)

// loginLifetime is how long a device may go on renewing before its person must
// sign in again. The issuer may end that sooner.
const loginLifetime = 30 * 24 * time.Hour

// A login is what a device's refresh token holds.
type login struct {
	Grant auth.Grant `json:"grant"`
	// RefreshToken is the issuer's, or "" if it gave none.
	RefreshToken string `json:"refresh,omitempty"`
}

// Tokens are the reply of the token route.
type Tokens struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
	// RefreshToken is "" for a workload, and if the issuer allows no renewal.
	RefreshToken string `json:"refresh_token,omitempty"`
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) error {
	var tokens Tokens
	var err error
	switch grant := r.PostFormValue("grant_type"); grant {
	case DeviceCodeGrant:
		tokens, err = s.redeem(w, r)
	case RefreshGrant:
		tokens, err = s.renew(r)
	case JWTBearerGrant:
		tokens, err = s.admitWorkload(r.Context(), r.PostFormValue("assertion"))
	default:
		err = refuse(http.StatusBadRequest, "unsupported_grant_type", "grant_type is %.80q; send a form with %s, %s or %s", grant, DeviceCodeGrant, RefreshGrant, JWTBearerGrant)
	}
	if err != nil {
		return err
	}
	return httpjson.Write(w, http.StatusOK, tokens)
}

// tokensFor returns an access token, and the refresh token of a login that can renew.
func (s *Server) tokensFor(l login, loginExpires catalog.Time) Tokens {
	token, expires := s.auth.Issue(l.Grant)
	tokens := Tokens{AccessToken: token, TokenType: "Bearer", ExpiresIn: int(expires - after(0))}
	if l.RefreshToken != "" {
		tokens.RefreshToken = s.logins.Seal(l, loginExpires)
	}
	return tokens
}

// loginEnded is a 401, where OAuth has a 400, since Claude Code expects that.
func loginEnded(format string, args ...any) error {
	return refuse(http.StatusUnauthorized, InvalidGrant, format, args...)
}

// renew gives a new access token to a person whom the issuer still signs in.
func (s *Server) renew(r *http.Request) (Tokens, error) {
	l, expires, err := s.logins.Open(r.PostFormValue("refresh_token"))
	if err != nil || l.RefreshToken == "" {
		return Tokens{}, loginEnded("this sign-in has expired, or is not this gateway's; sign in again with `spillway login`")
	}
	// The issuer may replace its token, so a device that hangs up must not cut this short.
	ctx := s.issuers.context(context.WithoutCancel(r.Context()))
	if _, err := s.auth.Check(ctx, l.Grant); err != nil && !errors.Is(err, auth.ErrSuspended) {
		return Tokens{}, loginEnded("%v", err)
	}
	c := s.cluster.Catalog()
	client, _ := c.Client(l.Grant.Client)
	if c.SSO == nil || client.Person == nil {
		return Tokens{}, loginEnded("this sign-in has just ended")
	}
	party, err := s.issuers.relyingParty(ctx, c.SSO)
	if err != nil {
		return Tokens{}, err
	}
	reply, err := party.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: l.RefreshToken}).Token()
	if reason, refused := refusedByIssuer(err); refused {
		return Tokens{}, loginEnded("the issuer would not renew your sign-in (%s); sign in again with `spillway login`", reason)
	} else if err != nil {
		return Tokens{}, s.issuerFailed(err)
	}
	l.RefreshToken = reply.RefreshToken

	who, err := party.reidentify(ctx, client.Person.Subject, reply)
	if err == nil {
		err = s.updatePerson(ctx, r, who, l.Grant)
	}
	if err == nil {
		return s.tokensFor(l, expires), nil
	}
	refusal := refusalOf(err)
	if refusal.Code != Unavailable {
		return Tokens{}, loginEnded("%v", err)
	}
	refusal.RefreshToken = s.logins.Seal(l, expires)
	return Tokens{}, refusal
}

// reidentify returns a person as the issuer's reply to a renewal describes them.
func (rp *relyingParty) reidentify(ctx context.Context, subject string, reply *oauth2.Token) (identity, error) {
	token, claims, err := rp.verify(ctx, reply)
	if err != nil {
		return identity{}, fmt.Errorf("the issuer's ID token cannot be checked: %w", err)
	}
	if token != nil && token.Subject != subject {
		return identity{}, loginEnded("the issuer renewed someone else's sign-in")
	}
	return rp.identityOf(ctx, subject, claims, reply)
}

// updatePerson is enrol for a renewal, which must not bring back a person who was
// removed or signed out while the issuer was being asked.
func (s *Server) updatePerson(ctx context.Context, r *http.Request, who identity, held auth.Grant) error {
	_, err := s.enrol(ctx, r, who, func(_ *edit.Draft, now auth.Grant) error {
		if now.Epoch != held.Epoch {
			return loginEnded("this sign-in has just ended")
		}
		return nil
	})
	return err
}

// revoke ends the login of a refresh token or an access token. As RFC 7009 has
// it, a token that does not work anyway is no error.
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) error {
	token := r.PostFormValue("token")
	l, _, err := s.logins.Open(token)
	if err != nil {
		l.Grant, _, err = s.auth.GrantOf(token)
	}
	switch {
	case token == "":
		return refuse(http.StatusBadRequest, invalidRequest, "send the token to revoke as token, in a form")
	case l.Grant.Workload != "":
		return refuse(http.StatusBadRequest, "unsupported_token_type", "a workload's token ends by itself, or with its workload")
	case err == nil:
		err = s.commit(r.Context(), actor(l.Grant.Client, "sign-out", r), func(d *edit.Draft) error {
			signOut(d, l.Grant)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return httpjson.Write(w, http.StatusOK, struct{}{})
}
