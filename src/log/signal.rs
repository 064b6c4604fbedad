//! Telling readers that there is more to read.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type Callback = dyn Fn() + Send + Sync;

/// Calls its subscribers whenever it is notified. Clones share them.
#[derive(Clone, Default)]
pub struct Signal(Arc<Mutex<Vec<Weak<Callback>>>>);

/// Keeps a callback subscribed. A call that has begun may outlast it.
#[must_use = "the subscription ends when this is dropped"]
pub struct Subscription {
    _callback: Arc<Callback>,
}

impl Signal {
    /// Has `callback` called on the thread that notifies, so it must not block.
    pub fn subscribe(&self, callback: impl Fn() + Send + Sync + 'static) -> Subscription {
        let callback: Arc<Callback> = Arc::new(callback);
        let mut subscribers = self.0.lock();
        subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        subscribers.push(Arc::downgrade(&callback));
        Subscription { _callback: callback }
    }

    /// Calls every subscriber.
    pub fn notify(&self) {
        // Outside the lock, so that a callback may subscribe or notify.
        let callbacks: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        callbacks.iter().for_each(|callback| callback());
    }
}
