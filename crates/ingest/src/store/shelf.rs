//! Holds sealed chunks: the first in memory, the rest in a temporary file that has no name.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use crate::{Refusal, refuse};

const IN_MEMORY: usize = 48 << 20;

#[derive(Clone, Copy)]
pub struct Place {
    /// Counted through the memory and on through the file.
    offset: u64,
    length: u32,
}

#[derive(Default)]
pub struct Shelf {
    memory: Vec<u8>,
    file: Option<Mutex<BufWriter<File>>>,
    length: u64,
}

fn no_room<T>(error: io::Error) -> Result<T, Refusal> {
    let folder = std::env::temp_dir();
    refuse(format!(
        "cannot use a temporary file in {} ({error}); set TMPDIR to a folder with room",
        folder.display()
    ))
}

impl Shelf {
    pub fn put(&mut self, bytes: &[u8]) -> Result<Place, Refusal> {
        if self.file.is_none() && self.memory.len() + bytes.len() > IN_MEMORY {
            self.file =
                Some(Mutex::new(BufWriter::with_capacity(1 << 20, tempfile::tempfile().or_else(no_room)?)));
        }
        match &mut self.file {
            Some(file) => {
                file.get_mut().unwrap_or_else(PoisonError::into_inner).write_all(bytes).or_else(no_room)?
            }
            None => self.memory.extend_from_slice(bytes),
        }
        let place = Place { offset: self.length, length: bytes.len() as u32 };
        self.length += bytes.len() as u64;
        Ok(place)
    }

    /// Must come between the last `put` and the first `get`.
    pub fn flush(&mut self) -> Result<(), Refusal> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.get_mut().unwrap_or_else(PoisonError::into_inner).flush().or_else(no_room)
    }

    pub fn get(&self, place: Place) -> Result<Vec<u8>, Refusal> {
        let length = place.length as usize;
        let (Some(file), Some(offset)) = (&self.file, place.offset.checked_sub(self.memory.len() as u64))
        else {
            return Ok(self.memory[place.offset as usize..][..length].to_vec());
        };
        let mut bytes = vec![0; length];
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.get_mut()
            .seek(SeekFrom::Start(offset))
            .and_then(|_| file.get_mut().read_exact(&mut bytes))
            .or_else(no_room)?;
        Ok(bytes)
    }
}
