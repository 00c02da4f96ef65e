# shellcheck shell=bash
# What the shipping tests need: stock minisign, other Rust compilers, and the means to build for and run on Windows.

if ! command -v minisign >/dev/null || ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        minisign gcc-mingw-w64-x86-64-win32 wine wine64
fi

toolchains="${XDG_CACHE_HOME:-$HOME/.cache}/tenon-ci"
# Each of these is a folder with bin/cargo and bin/rustc.
export TENON_OLD_RUST="$toolchains/rust-old"
export TENON_CROSS_RUST="$toolchains/rust-new"
TENON_NEW_RUST="$(rustup toolchain list --verbose | awk '/^nightly/ { print $NF; exit }')"
export TENON_NEW_RUST="${TENON_NEW_RUST:-$TENON_CROSS_RUST}"

[ -x "$TENON_OLD_RUST/bin/rustc" ] || micromamba create -y -q --no-deps -p "$TENON_OLD_RUST" -c conda-forge \
    rust=1.88 rust-std-x86_64-unknown-linux-gnu=1.88
[ -x "$TENON_CROSS_RUST/bin/rustc" ] || micromamba create -y -q --no-deps -p "$TENON_CROSS_RUST" -c conda-forge \
    rust=1.96 rust-std-x86_64-unknown-linux-gnu=1.96 rust-src=1.96 rust-std-aarch64-apple-darwin=1.96

# conda-forge has no standard library for this target, so it is built from source and put where rustup would put it.
windows_lib="$TENON_CROSS_RUST/lib/rustlib/x86_64-pc-windows-gnu/lib"
if [ ! -f "$windows_lib/rsend.o" ]; then
    scratch="$(mktemp -d)"
    mkdir -p "$windows_lib"
    (
        export RUSTC="$TENON_CROSS_RUST/bin/rustc" RUSTC_BOOTSTRAP=1 CARGO_PROFILE_DEV_DEBUG=false
        export RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=/cargo --remap-path-prefix=$TENON_CROSS_RUST=/rustc"
        cd "$scratch" &&
            "$TENON_CROSS_RUST/bin/cargo" init -q --lib --vcs none --name empty &&
            "$TENON_CROSS_RUST/bin/cargo" build -q -Zbuild-std=std,panic_unwind --target x86_64-pc-windows-gnu --target-dir out &&
            find out/x86_64-pc-windows-gnu \( -name '*.rlib' -o -name '*.rmeta' \) ! -name 'libempty*' -exec cp {} "$windows_lib" ';' &&
            for object in rsbegin rsend; do
                "$RUSTC" --target x86_64-pc-windows-gnu --emit=obj --remap-path-prefix="$TENON_CROSS_RUST=/rustc" \
                    -o "$windows_lib/$object.o" \
                    "$TENON_CROSS_RUST/lib/rustlib/src/rust/library/rtstartup/$object.rs"
            done
    )
    rm -rf "$scratch"
fi
