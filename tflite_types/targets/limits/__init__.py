"""The rules for what types alone do not show. Those in `common_*` hold on every target."""
