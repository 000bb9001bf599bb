package pipelineconverter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/xconfmap"
)

// A map that a reference such as ${file:receivers.yaml} brought in is one opaque value to confmap:
// its keys cannot be read, and setting one replaces the whole map. So reading goes through
// view, and writing through apply.

func view(conf *confmap.Conf) *confmap.Conf {
	return confmap.NewFromStringMap(plain(xconfmap.ToStringMapRaw(conf)).(map[string]any))
}

// plain expands every reference in a value. ToStringMap stops at a reference within a reference.
func plain(value any) any {
	switch value := value.(type) {
	case xconfmap.ExpandedValue:
		return plain(value.Value)
	case map[string]any:
		keys := make(map[string]any, len(value))
		for key, item := range value {
			keys[key] = plain(item)
		}
		return keys
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = plain(item)
		}
		return list
	}
	return value
}

// apply sets each key to its value.
func apply(conf *confmap.Conf, changes map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		parts := strings.Split(key, confmap.KeyDelimiter)
		for depth := 1; depth < len(parts); depth++ {
			if err := unfold(conf, strings.Join(parts[:depth], confmap.KeyDelimiter)); err != nil {
				return err
			}
		}
		if err := replace(conf, key, changes[key]); err != nil {
			return err
		}
	}
	return nil
}

// unfold replaces an opaque map at a key with a map whose keys can be set. It keeps the references
// within the map as they are, so that a password "007" does not become a number.
func unfold(conf *confmap.Conf, key string) error {
	if conf.Get(key) == nil || !slices.Contains(conf.AllKeys(), key) {
		return nil
	}
	sub, err := conf.Sub(key)
	if err != nil {
		return fmt.Errorf("'%s' must be a map, not a %T", key, conf.Get(key))
	}
	return replace(conf, key, xconfmap.ToStringMapRaw(sub))
}

// replace deletes first, since a feature gate makes Merge append to lists.
func replace(conf *confmap.Conf, key string, value any) error {
	conf.Delete(key)
	return conf.Merge(confmap.NewFromStringMap(map[string]any{key: value}))
}
