//! The fused multiply-add of one float, on the CPUs that have it. Without `std`, stable Rust has no
//! name for it. `build.rs` says which targets always do, and which may.

#[cfg(fused = "arm_linux")]
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Proves that the CPU has the instruction.
#[derive(Clone, Copy)]
pub(super) struct Fused(());

impl Fused {
    #[cfg(not(fused = "arm_linux"))]
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        cfg!(any(fused = "cortex_m", fused = "riscv", fused = "x86", fused = "std"))
            .then_some(Self(()))
    }

    /// Rust's ARMv7 targets assume only VFPv3, as in a Cortex-A9. Later cores have VFPv4.
    #[cfg(fused = "arm_linux")]
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        const UNKNOWN: u8 = 2;
        static FOUND: AtomicU8 = AtomicU8::new(UNKNOWN);

        #[cold]
        fn ask() -> bool {
            use core::ffi::c_ulong;
            const AT_HWCAP: c_ulong = 16;
            const HWCAP_VFPV4: c_ulong = 1 << 16;
            // SAFETY: glibc, musl and Bionic declare it so, and it takes any key.
            unsafe extern "C" {
                safe fn getauxval(key: c_ulong) -> c_ulong;
            }
            let found = getauxval(AT_HWCAP) & HWCAP_VFPV4 != 0;
            FOUND.store(found.into(), Relaxed);
            found
        }

        let found = FOUND.load(Relaxed);
        (found == 1 || found == UNKNOWN && ask()).then_some(Self(()))
    }

    /// `a * b + c`, rounded once.
    #[inline(always)]
    #[allow(
        unreachable_code,
        unused_mut,
        unused_variables,
        reason = "a target has one way at most"
    )]
    pub fn mul_add(self, a: f32, b: f32, mut c: f32) -> f32 {
        // SAFETY: `self` proves that the CPU has the instruction, which touches no memory. It is not
        // `pure`, so it cannot be moved before that proof.
        #[cfg(fused = "arm_linux")]
        unsafe {
            core::arch::asm!(
                ".fpu vfpv4-d16",
                "vfma.f32 {c}, {a}, {b}",
                c = inout(sreg) c, a = in(sreg) a, b = in(sreg) b, options(nomem, nostack),
            );
            return c;
        }
        // Rust passes no operand in a float register where the FPU may lack `f64`.
        // SAFETY: the target has these instructions, which touch no memory.
        #[cfg(fused = "cortex_m")]
        unsafe {
            core::arch::asm!(
                "vmov s0, s1, {a}, {b}",
                "vmov s2, {c}",
                "vfma.f32 s2, s0, s1",
                "vmov {c}, s2",
                c = inout(reg) c, a = in(reg) a, b = in(reg) b, out("s0") _, out("s1") _, out("s2") _,
                options(pure, nomem, nostack),
            );
            return c;
        }
        // SAFETY: likewise.
        #[cfg(fused = "riscv")]
        unsafe {
            core::arch::asm!(
                "fmadd.s {c}, {a}, {b}, {c}",
                c = inout(freg) c, a = in(freg) a, b = in(freg) b, options(pure, nomem, nostack),
            );
            return c;
        }
        // SAFETY: likewise.
        #[cfg(fused = "x86")]
        unsafe {
            core::arch::asm!(
                "vfmadd231ss {c}, {a}, {b}",
                c = inout(xmm_reg) c, a = in(xmm_reg) a, b = in(xmm_reg) b,
                options(pure, nomem, nostack, preserves_flags),
            );
            return c;
        }
        #[cfg(fused = "std")]
        return a.mul_add(b, c);
        unreachable!()
    }
}
