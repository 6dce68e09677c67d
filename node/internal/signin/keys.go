package signin

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
)

const (
	maxKeys = 10
	// maxKeyLifetime bounds how long a key outlasts its person's account, since
	// nothing asks the issuer about a key.
	maxKeyLifetime = catalog.Duration(90 * 24 * time.Hour)
)

// A Key is one of a person's lasting keys.
type Key struct {
	Name    string       `json:"name"`
	Expires catalog.Time `json:"expires"`
	// Key is set only when it has just been made.
	Key string `json:"key,omitempty"`
}

// Keys is the list of a person's lasting keys.
type Keys struct {
	Keys []Key `json:"keys"`
}

// A KeyRequest asks for a lasting key.
type KeyRequest struct {
	Name string `json:"name"`
	// Lifetime is at most, and by default, 90 days.
	Lifetime catalog.Duration `json:"lifetime,omitzero"`
}

// forPerson serves a route to a person's access token, or to the dashboard's session
// that holds one. A lasting key will not do, or it could make its own successors for
// ever. Refusals are in the shape of the other routes under /v1/me.
func (s *Server) forPerson(serve func(http.ResponseWriter, *http.Request, auth.Caller) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := admin.IdentifyClient(s.auth, w, r)
		switch refusal, refused := errors.AsType[*admin.Error](err); {
		case refused:
			err = refuse(refusal.Status, accessDenied, "%v", err)
		case caller.Credential != auth.Token:
			err = refuse(http.StatusForbidden, accessDenied, "only a person who has signed in manages keys here; use `spillway login`, and unset SPILLWAY_API_KEY")
		default:
			err = serve(w, r, caller)
		}
		if err != nil {
			var body admin.Error
			body.Detail.Message = err.Error()
			_ = httpjson.Write(w, refusalOf(err).Status, body) // it can be encoded
		}
	})
}

func (s *Server) listKeys(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
	// Another node may have only just made one.
	client, _ := edit.Editor{Cluster: s.cluster}.Latest(r.Context()).Client(caller.Name)
	keys := cmp.Or(client.Person, caller.Client.Person).Keys
	var list Keys
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		list.Keys = append(list.Keys, Key{Name: name, Expires: keys[name].Expires})
	}
	return httpjson.Write(w, http.StatusOK, list)
}

var keyName = regexp.MustCompile(`^[\pL\pN_][\pL\pN._@+-]{0,63}$`)

func (s *Server) createKey(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
	var ask KeyRequest
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = config.Decode(body, &ask)
	}
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, invalidRequest, "%v", err)
	case !keyName.MatchString(ask.Name):
		return refuse(http.StatusBadRequest, invalidRequest, "a key needs a name of 1 to 64 letters, digits and . _ @ + -, such as laptop-editor")
	case ask.Lifetime > maxKeyLifetime:
		return refuse(http.StatusBadRequest, invalidRequest, "a key lasts at most 90d")
	}
	secret := config.NewToken(config.ClientKeyPrefix)
	key := catalog.PersonalKey{KeyHash: secret.Hash(), Expires: after(time.Duration(cmp.Or(ask.Lifetime, maxKeyLifetime)))}
	err = s.changePerson(r, caller, func(client catalog.Client) (catalog.Client, error) {
		person := *client.Person
		person.Keys = map[string]catalog.PersonalKey{}
		maps.Copy(person.Keys, client.Person.Keys)
		maps.DeleteFunc(person.Keys, func(_ string, k catalog.PersonalKey) bool { return k.Expires.Passed(time.Now()) })
		if _, exists := person.Keys[ask.Name]; exists {
			return client, refuse(http.StatusConflict, invalidRequest, "you have a key named %s; choose another name, or revoke that one first", ask.Name)
		}
		if len(person.Keys) >= maxKeys {
			return client, refuse(http.StatusConflict, invalidRequest, "you have %d keys, which is the limit; revoke one first", maxKeys)
		}
		person.Keys[ask.Name] = key
		client.Person = &person
		return client, nil
	})
	if err != nil {
		return err
	}
	return httpjson.Write(w, http.StatusCreated, Key{Name: ask.Name, Expires: key.Expires, Key: secret.Reveal()})
}

func (s *Server) revokeKey(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
	name := r.PathValue("name")
	err := s.changePerson(r, caller, func(client catalog.Client) (catalog.Client, error) {
		if _, exists := client.Person.Keys[name]; !exists {
			names := slices.Sorted(maps.Keys(client.Person.Keys))
			return client, refuse(http.StatusNotFound, invalidRequest, "you have no key named %.64q%s", name, catalog.DidYouMean(name, names))
		}
		return client.RevokeKey(name), nil
	})
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// changePerson commits a change to the caller's own client, unless their tokens
// have been ended in an edit that this node had not seen.
func (s *Server) changePerson(r *http.Request, caller auth.Caller, change func(catalog.Client) (catalog.Client, error)) error {
	return s.commit(r.Context(), actor(caller.Name, string(caller.Credential), r), func(d *edit.Draft) error {
		client, _ := d.Client(caller.Name)
		if client.Person == nil || client.Person.Epoch != caller.Client.Person.Epoch {
			return refuse(http.StatusUnauthorized, accessDenied, "this sign-in has just ended")
		}
		client, err := change(client)
		if err == nil {
			d.PutClient(caller.Name, client)
		}
		return err
	})
}
