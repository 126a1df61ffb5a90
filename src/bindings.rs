//! What the Python package needs besides the public API. No promise covers it.

pub use crate::certificate::folder_clear_of;
pub use crate::network::network_data;
