//! A picture of coloured rectangles and black text on white, which needs no system font.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::Palette;
use crate::{Colour, Error, Result};

pub(super) const LETTER_WIDTH: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size16);
pub(super) const LETTER_HEIGHT: usize = 16;

/// A pixel is one of this many greys, from white to black, or else one of the six colours.
const GREYS: u8 = 16;

pub(super) struct Raster {
    width: usize,
    pixels: Vec<u8>,
}

impl Raster {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![0; width * height] }
    }

    /// The rectangle must lie inside the picture.
    pub fn fill(&mut self, [left, top]: [usize; 2], [width, height]: [usize; 2], colour: Colour) {
        for y in top..top + height {
            self.pixels[y * self.width + left..][..width].fill(GREYS + colour as u8);
        }
    }

    pub fn write(&mut self, [left, top]: [usize; 2], text: &str) {
        self.draw_letters(text, |along, down| [left + along, top + down]);
    }

    /// The text must fit above `bottom`.
    pub fn write_upwards(&mut self, [left, bottom]: [usize; 2], text: &str) {
        self.draw_letters(text, |along, down| [left + down, bottom - along]);
    }

    fn draw_letters(&mut self, text: &str, place: impl Fn(usize, usize) -> [usize; 2]) {
        let glyph = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16);
        let glyphs = text.chars().filter_map(|letter| glyph(letter).or(glyph('?')));
        for (index, glyph) in glyphs.enumerate() {
            for (down, row) in glyph.rows().enumerate() {
                for (along, &darkness) in row.iter().enumerate() {
                    let [x, y] = place(index * LETTER_WIDTH + along, down);
                    if x < self.width {
                        self.pixels[y * self.width + x] = darkness / GREYS;
                    }
                }
            }
        }
    }

    pub fn png(&self, palette: Palette) -> Result<Vec<u8>> {
        let mut shades: Vec<[u8; 3]> = (0..GREYS).map(|grey| [u8::MAX - 17 * grey; 3]).collect();
        shades.resize(shades.len() + Colour::ALL.len(), [0; 3]);
        for colour in Colour::ALL {
            shades[usize::from(GREYS + colour as u8)] = palette.rgb(colour);
        }
        let (mut file, height) = (Vec::new(), self.pixels.len() / self.width);
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(shades.as_flattened());
        encoder.set_filter(png::Filter::Up);
        encoder.set_deflate_compression(png::DeflateCompression::Level(3));
        let written = encoder.write_header().and_then(|mut writer| {
            writer.write_image_data(&self.pixels)?;
            writer.finish()
        });
        written.map_err(|error| Error::Invalid(format!("cannot make the picture: {error}")))?;
        Ok(file)
    }
}
