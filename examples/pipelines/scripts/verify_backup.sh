# Restores $ARCHIVE into the task's temporary folder, and compares it with $SOURCE.
set -euo pipefail

mkdir restored
tar -xzf "$ARCHIVE" -C restored
diff -r "$SOURCE" restored
echo "files restored: $(find restored -type f | wc -l)"
