//! Work that must not run on the thread that asks for it. One thread does it, in order.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

type Errand<T> = Box<dyn FnOnce(&T) + Send>;

/// Sends errands to the [`Clerk`].
pub(crate) struct Errands<T> {
    sender: mpsc::Sender<Option<Errand<T>>>,
    unfinished: Arc<AtomicUsize>,
}

pub(crate) struct Clerk<T> {
    inbox: mpsc::Receiver<Option<Errand<T>>>,
    unfinished: Arc<AtomicUsize>,
}

impl<T> Errands<T> {
    pub fn new() -> (Self, Clerk<T>) {
        let ((sender, inbox), unfinished) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        (Self { sender, unfinished: unfinished.clone() }, Clerk { inbox, unfinished })
    }

    pub fn send(&self, errand: impl FnOnce(&T) + Send + 'static) {
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        drop(self.sender.send(Some(Box::new(errand))));
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }

    /// Waits for those sent so far, and says whether they were done in time.
    pub fn catch_up(&self, timeout: Duration) -> bool {
        self.is_idle() || {
            let (done, caught_up) = mpsc::channel();
            self.send(move |_| _ = done.send(()));
            caught_up.recv_timeout(timeout).is_ok()
        }
    }

    pub fn dismiss_clerk(&self) {
        drop(self.sender.send(None));
    }
}

impl<T> Clone for Errands<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), unfinished: self.unfinished.clone() }
    }
}

impl<T> Clerk<T> {
    /// Returns when it is dismissed.
    pub fn serve(self, employer: &T) {
        for errand in self.inbox.iter().map_while(|errand| errand) {
            errand(employer);
            self.unfinished.fetch_sub(1, Ordering::Release);
        }
    }
}
