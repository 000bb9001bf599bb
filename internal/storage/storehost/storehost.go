// Package storehost lets a component find a store extension.
package storehost

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/component"

	"github.com/underspan/underspan/internal/storage/feed"
	"github.com/underspan/underspan/internal/storage/store"
)

// Holder is a store extension. Its store and its feed can be used before it has started.
type Holder interface {
	Store() store.Store
	Feed() *feed.Feed
}

// ErrNone says that a collector has no store.
var ErrNone = errors.New("there is no store: add the extension `store` to 'extensions' and to 'service::extensions'")

// Find returns the extension that the key 'store' names, or with a nil id the only store extension.
func Find(host component.Host, id *component.ID) (found Holder, err error) {
	for each, extension := range host.GetExtensions() {
		if holder, ok := extension.(Holder); ok && (id == nil || each == *id) {
			if found != nil {
				return nil, errors.New("there are several stores: name one in 'store'")
			}
			found = holder
		}
	}
	if found == nil && id != nil {
		return nil, fmt.Errorf("'store' names %s, which is no store in 'service::extensions'", id)
	} else if found == nil {
		return nil, ErrNone
	}
	return found, nil
}
